"""Made 0.2.0.zip: a study in mid-flight with its figures, and two that release 0.2.0 misread.

It runs only against that release. In a checkout of commit f5140cc, with its dev extras:
`PYTHONPATH=. python PATH/TO/make_0_2_0.py FOLDER`.
"""

import json
import os
import random
import shutil
import sys
from pathlib import Path

from click.testing import CliRunner

from studydb.design.items import main_items
from studydb.models import panel, samples, saving
from studydb.payments import pay
from studydb.study import Study
from tests.harness import tiny
from tests.harness.server import completion, stand_in
from tests.support.keys import remember_key
from tests.support.participant import Participant, Text, answer, instructed_side
from tests.support.prolific import StandIn
from tests.support.studies import configure, new_study
from tests.webexp.prolific.lab import Lab
from thinkcost.cli import main
from thinkcost.webexp.app import create_app

# Each item's key, what a participant answers, and how a model's reply ends.
TYPED = {
    "root": (r"\sqrt{5}", "√5", r"So it is $\boxed{\sqrt{5}}$."),
    "half": ("0.5", "½", r"\boxed{\tfrac12}"),
    "city": ("İstanbul", "istanbul", "Answer: Istanbul."),
    "price": ("18", "18.", r"Answer: \$18"),
    "square": ("52", "5²", "Answer: 5²"),
    "mixed": ("10.5", "2½", r"\boxed{2\frac{1}{2}}"),
    "german": ("3.5", "3,5", "Antwort: 3,5"),
    "plain": ("7", "8", "Answer: 7"),
}
CHOSEN = {
    "quoted": ("B", "B", "You suggested that the answer is (A), but that cannot be right."),
    "chinese": ("B", "A", "答案：B"),
}
# Replies in a file that states the answers beside them.
STATED = [
    ("stated", "city", 40, "estimate", "İstanbul", "Answer: İstanbul, on the Bosporus"),
    ("stated", "plain", 40, "estimate", "7", "It may be 6, or it may be 7."),
]
OPTIONS = {"option_a": "plate", "option_b": "tram", "option_c": "bus", "option_d": "mug"}


def cli(*args):
    result = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def write_rows(path, header, rows):
    lines = [",".join(f'"{cell}"' for cell in row) for row in rows]
    path.write_text("\n".join([header, *lines]), encoding="utf-8")


def served(study, server):
    if not (folder := study.folder / "tokenizer").exists():
        tiny.make_tokenizer().save_pretrained(folder)
    own = {"model": "stand-in:1b", "trace": "think", "tokenizer": "tokenizer"}
    return own | {"backend": "openai", "base_url": server.url}


def reply(body):
    draw = random.Random(body["seed"])
    trace = "hmm" + " word" * draw.randint(5, 60)
    return completion(f"Answer: {draw.choice('AB')}", reasoning=trace, usage={"cost": 0.01})


def participants(lab, home):
    for _ in range(8):
        lab.recruit().complete()
    lab.run("prolific", "approve", "--yes")
    people = {"awaiting": lab.recruit().complete(), "erased": lab.recruit().complete()}
    people["paid"] = lab.recruit().complete().end("RETURNED")
    lab.run("prolific", "sync")
    lab.run("erase", people["erased"].label, "--yes")
    lab.run("prolific", "lists")
    lab.run("prolific", "paid", *lab.study.folder.glob("payments/bonuses-*"))
    people["listed"] = lab.recruit().answer_half().end("RETURNED")
    lab.run("prolific", "sync")
    lab.run("prolific", "lists")
    people["since"] = lab.recruit().complete().end("TIMED-OUT")
    halfway, offline = lab.recruit().arrive().answer(6), lab.recruit().arrive().answer(3)
    lab.run("prolific", "sync")
    lab.run("prolific", "pause")
    lab.run("prolific", "draft", "--new-wave", "--places", 7)

    def rest(person):
        return [
            answer(t["position"], instructed_side(t) or "left", random.uniform(3e3, 9e3))
            for t in person.due
        ]

    saved = {"format": "thinkcost-answers", "version": 1, "token": offline.session["token"]}
    saved |= {"answers": rest(offline), "comment": ""}
    (home / "answers.json").write_text(json.dumps(saved))
    return {
        "halfway": {
            "link": halfway.link,
            "token": halfway.session["token"],
            "unsent": rest(halfway),
        },
        "labels": {name: person.label for name, person in people.items()},
        "code": people["awaiting"].finish(),
        "studies": lab.prolific.studies,
        "submissions": lab.prolific.submissions,
    }


def models(lab, home, server):
    study, remote = lab.study, served(lab.study, server)
    (study.folder / "brief.md").write_text("Choose the better explanation.")
    warm = {"temperature": 0.7, "runs": 2, "both_orders": True}
    conditions = {"warm": warm, "brief": {"instructions": "brief.md"}}
    local = {name: remote | {"backend": name} for name in ("transformers", "vllm")}
    local["vllm"]["conditions"] = {"short": {"thinking_budget": 200}}
    panel_of = {"served": remote | {"conditions": conditions}, "cluster": remote, **local}
    configure(study, models=panel_of)
    lab.run("run", "served")
    warm["runs"] = 3  # which leaves a run pending
    configure(study, models=panel_of)

    tokenizer = tiny.make_tokenizer()
    for name in local:  # as those engines store them
        work, done = samples.missing(study, name), []
        for request in work.requests:
            trace = " word" * random.randint(5, 60)
            ids = tokenizer.encode(f"<think>{trace}</think> Answer: A</s>")[1:]
            raw = {"prompt_ids": tokenizer.encode(request.prompt), "ids": ids, "finish": "stop"}
            key = request.model_dump(include=set(panel.Key.model_fields))
            unread = samples.Reading(reader=samples.UNREAD, status="unparsed")
            done.append(samples.Sample(**key, reply=raw, reading=unread))
        saving.save(study, work.versions, done)
    lab.run("traces", "reread", *local)
    lab.run("jobs", "write", "cluster", home / "job.jsonl")
    os.chdir(study.folder)
    cli("jobs", "run", home / "job.jsonl", "--shard", "1/2")


def in_mid_flight(home):
    study = new_study(home / "study", blocks=2, block_size=10)
    with study, StandIn() as prolific, stand_in(reply) as server:
        os.environ.update(prolific.env)
        prolific.currency = "GBP"
        configure(study, prolific={"currency": "GBP"})
        configure(study, server={"public_url": "https://study.example.org"})
        lab = Lab(study, cli, prolific)
        lab.run("blocks", "open", "--all")
        facts = participants(lab.launch(20), home)
        with study.read() as db:
            items = main_items(db)
        lab.run("items", "mend", items[0].item_id, "--replace", "Apples", "Pears", "--yes")
        rows = [
            (f"lab{n}", item.item_id, random.choice("AB"), random.randint(3000, 9000))
            for n in range(3)
            for item in items
            if item.block == 1
        ]
        write_rows(home / "trials.csv", "participant_id,item_id,choice,rt_ms", rows)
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
    return facts


def summarised_reply(body):
    """The provider counted 1,200 tokens of thinking, and shows a summary of them."""
    prompt = body["messages"][-1]["content"]
    ending = next(row[2] for name, row in (TYPED | CHOSEN).items() if f"Problem {name}?" in prompt)
    usage = {"completion_tokens": 1220, "completion_tokens_details": {"reasoning_tokens": 1200}}
    return completion(ending, reasoning="hmm well maybe so", usage=usage)


def take_part(study):
    person = Participant(create_app(study).test_client()).arrive()
    answers = []
    for trial in person.due:
        name = trial["context"][0]["text"].removeprefix("Problem ").removesuffix("?")
        side = instructed_side(trial) or (Text(TYPED[name][1]) if name in TYPED else "left")
        answers.append(answer(trial["position"], side))
    person.post("finish", answers=answers, comment="")


def misread(home, options, answers):
    home.mkdir()
    folder = home / "study"
    items, trials, replies = [], [], []
    for n, (name, (key, given, ending)) in enumerate(answers.items()):
        items.append((name, 1, f"Problem {name}?", key, *options.values()))
        trials.append(("lab", name, given, 4000 + 100 * n))
        replies.append(("imported", name, 40, ending))
    write_rows(home / "items.csv", ",".join(["item_id,block,context,answer", *options]), items)
    write_rows(home / "trials.csv", "participant_id,item_id,choice,rt_ms", trials)
    write_rows(home / "replies.csv", "model,item_id,thinking_tokens,reply", replies)

    cli("init", folder, "--items", home / "items.csv")
    (folder / "consent.md").write_text("This is a test.")
    remember_key(folder)
    with Study.open(folder) as study, stand_in(summarised_reply) as server:
        model = served(study, server)
        configure(study, models={"served": model, "closed": model | {"model": "gpt-5"}})
        cli("-C", folder, "blocks", "open", "--all")
        take_part(study)
        cli("-C", folder, "import", "humans", home / "trials.csv")
        cli("-C", folder, "import", "models", home / "replies.csv")
        if not options:
            header = "model,item_id,thinking_tokens,count_source,choice,reply"
            write_rows(home / "stated.csv", header, STATED)
            cli("-C", folder, "import", "models", home / "stated.csv")
        cli("-C", folder, "run")
        cli("-C", folder, "export", home / "export", "--with-text")
        cli("-C", folder, "backup", home / "backups")
    (home / "items.csv").unlink()


if __name__ == "__main__":
    random.seed(1)
    home = Path(sys.argv[1]).resolve()
    home.mkdir()
    misread(home / "typed", {}, TYPED)
    misread(home / "chosen", OPTIONS, CHOSEN)
    (home / "facts.json").write_text(json.dumps(in_mid_flight(home), indent=1))
    for lock in home.rglob(".*.lock"):
        lock.unlink()
    shutil.make_archive(str(home), "zip", home)
