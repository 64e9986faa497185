"""Made 0.2.0-bonus-list.zip: a study in pounds, with a paid bonus list, one still out, and a draft.

It runs only against that release. In a checkout of commit f5140cc, with its dev extras:
`PYTHONPATH=. python PATH/TO/make_0_2_0_bonus_list.py FOLDER`.
"""

import json
import os
import shutil
import sys
from pathlib import Path

from click.testing import CliRunner

from studydb.design.blocks import open_blocks
from tests.support.prolific import StandIn
from tests.support.studies import configure, new_study
from tests.webexp.prolific.lab import Lab
from thinkcost.cli import main


def cli(*args):
    result = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


home = Path(sys.argv[1])
with StandIn() as prolific, new_study(home / "study", blocks=2, block_size=10) as study:
    os.environ.update(prolific.env)
    prolific.currency = "GBP"
    configure(study, server={"public_url": "https://study.example.org"})
    configure(study, prolific={"currency": "GBP"})
    open_blocks(study, [1, 2])
    lab = Lab(study, cli, prolific).launch(9)
    people = {"paid": lab.recruit().complete().end("RETURNED")}
    lab.run("prolific", "sync")
    lab.run("prolific", "lists")
    lab.run("prolific", "paid", *study.folder.glob("payments/bonuses-*"))
    people["listed"] = lab.recruit().answer_half().end("RETURNED")
    lab.run("prolific", "sync")
    lab.run("prolific", "lists")
    people["since"] = lab.recruit().complete().end("TIMED-OUT")
    lab.run("prolific", "sync")
    lab.run("prolific", "pause")
    lab.run("prolific", "draft", "--new-wave", "--places", 7)
    facts = {name: person.label for name, person in people.items()}
    facts |= {"studies": prolific.studies, "submissions": prolific.submissions}
    (home / "facts.json").write_text(json.dumps(facts))
shutil.make_archive(str(home), "zip", home)
