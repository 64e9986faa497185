"""Made 0.1.0.zip: a study in mid-flight, and what release 0.1.0 said of it.

It runs only against that release. In a checkout of commit 50313cf, with its dev extras:
`PYTHONPATH=. python PATH/TO/make_0_1_0.py FOLDER`. THINKCOST_DATABASE_URL puts it on PostgreSQL.
"""

import json
import os
import random
import shutil
import sys
from pathlib import Path

from click.testing import CliRunner
from studydb.items import main_items

from studydb import panel, pay, samples
from tests.admin.lab import Lab
from tests.harness import tiny
from tests.harness.server import completion, stand_in
from tests.support.participant import answer
from tests.support.prolific import StandIn
from tests.support.studies import configure, new_study
from thinkcost.cli import main


def cli(*args):
    result = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def reply(body):
    """One in four ends in a way that 0.1.0 could not read."""
    draw = random.Random(body["seed"])
    ending = draw.choice(["Answer: A", "Answer: B", "Answer: B", "Answer: (B) she missed the bus"])
    return completion(ending, reasoning="hmm" + " word" * draw.randint(5, 60), usage={"cost": 0.01})


def participants(lab, home):
    for _ in range(8):
        lab.recruit().complete()
    lab.run("prolific", "approve", "--yes")
    awaiting = lab.recruit().complete()
    paid = lab.recruit().arrive().answer(7).end("RETURNED")
    withdrawn = lab.recruit().arrive().answer(5)
    withdrawn.withdraw()
    erased = lab.recruit().complete()
    lab.run("prolific", "sync")
    lab.run("erase", erased.label, "--yes")
    (home / "bonuses.csv").write_text(pay.owed(lab.study, paid.label)[0].bonus_line)
    lab.run("prolific", "paid", home / "bonuses.csv")
    (home / "bonuses.csv").unlink()

    halfway, offline = lab.recruit().arrive().answer(6), lab.recruit().arrive().answer(3)

    def rest(person):
        return [answer(t["position"], rt_ms=random.uniform(3e3, 9e3)) for t in person.due]

    saved = {"format": "thinkcost-answers", "version": 1, "token": offline.session["token"]}
    (home / "answers.json").write_text(
        json.dumps(saved | {"answers": rest(offline), "comment": ""})
    )
    return {
        "halfway": {
            "link": halfway.link,
            "token": halfway.session["token"],
            "unsent": rest(halfway),
        },
        "labels": {
            "awaiting": awaiting.label,
            "paid": paid.label,
            "withdrawn": withdrawn.label,
            "erased": erased.label,
            "offline": offline.label,
        },
        "code": awaiting.finish(),
    }


def models(lab, home, server):
    study = lab.study
    tokenizer = tiny.make_tokenizer()
    tokenizer.save_pretrained(study.folder / "tokenizer")
    own = {"model": "stand-in:1b", "trace": "think", "tokenizer": "tokenizer"}
    served = own | {"backend": "openai", "base_url": server.url}
    warm = {"warm": {"temperature": 0.7, "runs": 2, "both_orders": True}}
    local = {name: own | {"backend": name} for name in ("transformers", "vllm")}
    configure(study, models={"served": served | {"conditions": warm}, "cluster": served, **local})
    lab.run("run", "served")
    for name in local:  # as those engines store them
        work, done = samples.missing(study, name), []
        for request in work.requests:
            count = random.randint(5, 60)
            ids = tokenizer.encode(f"<think>{' word' * count}</think> Answer: A</s>")[1:]
            raw = {"prompt_ids": tokenizer.encode(request.prompt), "ids": ids, "finish": "stop"}
            reading = samples.Reading(
                reader="think tokenizer",
                status="answered",
                choice="A",
                thinking_tokens=count,
                prompt_tokens=len(raw["prompt_ids"]),
            )
            key = request.model_dump(include=set(panel.Key.model_fields))
            done.append(samples.Sample(**key, reply=raw, reading=reading))
        with study.write() as db:
            samples.store(db, work.versions, done)
    lab.run("jobs", "write", "cluster", home / "job.jsonl")
    os.chdir(study.folder)
    cli("jobs", "run", home / "job.jsonl", "--shard", "1/2")


def make(home):
    random.seed(1)
    url = os.environ.get("THINKCOST_DATABASE_URL")
    study = new_study(home / "study", blocks=2, block_size=10, database_url=url)
    with study, StandIn() as prolific, stand_in(reply) as server:
        os.environ.update(prolific.env)
        configure(study, design={"people_per_block": 8}, server={"public_url": "https://a.example"})
        lab = Lab(study, cli, prolific)
        lab.run("blocks", "open", "--all")
        facts = participants(lab.launch(20), home)
        with study.read() as db:
            items = main_items(db)
        lab.run("items", "mend", items[0].item_id, "--replace", "Apples", "Pears", "--yes")
        rows = [
            f"lab{n},{item.item_id},{random.choice('AB')},{random.randint(3000, 9000)}"
            for n in range(3)
            for item in items
            if item.block == 1
        ]
        (home / "trials.csv").write_text("\n".join(["participant_id,item_id,choice,rt_ms", *rows]))
        lab.run("import", "humans", home / "trials.csv")
        models(lab, home, server)
        facts |= {
            "password": lab.run("password").split()[-1],
            "status": json.loads(lab.run("status", "--json")),
            "blocks": lab.run("blocks", "list"),
            "owed": {debt.label: debt.cents for debt in pay.owed(study)},
        }
        lab.run("analyze", "--old-trials", "pool")
        (home / "tables").mkdir()
        for name in ("alignment", "comparisons", "ceiling"):
            shutil.copy(study.folder / f"report/tables/{name}.csv", home / "tables")
        shutil.rmtree(study.folder / "report")
        lab.run("export", home / "export", "--with-text")
        lab.run("backup", home / "backups")
    (home / "facts.json").write_text(json.dumps(facts, indent=1))


if __name__ == "__main__":
    make(Path(sys.argv[1]).resolve())
