"""Forms and downloads that are taken at one time and used any number of steps later, or twice."""

import io
import itertools
import random
import zipfile

from studydb.design.blocks import close_blocks
from studydb.io.export import export
from studydb.participants import roster
from tests.support.studies import configure
from tests.webexp.admin.lab import form_of, words


def test_an_old_form_never_undoes_an_edit(lab, admin):
    rng, held, numbers = random.Random(1), [], itertools.count(3)
    field_of = {"debrief": "content", "terms": "prolific.minutes", "task": "task.question"}
    typed, outcomes = dict.fromkeys(field_of), set()
    for _ in range(60):
        step, tab, new = rng.random(), rng.choice(list(field_of)), str(next(numbers))
        if step < 0.4 or not held:
            held.append((tab, typed[tab], form_of(admin.get(f"/admin/words?tab={tab}"), "/words")))
        elif step < 0.5:
            configure(lab.study, task={"question": new})
            typed["task"] = new
        else:
            tab, seen, form = rng.choice(held[-4:])
            said = words(admin.post("/words", **form | {field_of[tab]: new, "sure": "yes"}))
            is_current = seen == typed[tab]
            assert ("Saved in" if is_current else "This form is out of date") in said
            typed[tab] = new if is_current else typed[tab]
            outcomes.add(is_current)
    study = lab.study
    stored = study.debrief, str(study.settings.prolific.minutes), study.wording.question
    assert (stored, outcomes) == (tuple(typed.values()), {True, False})


def test_an_export_that_is_handed_out_is_what_would_be_made_now(live, admin, tmp_path):
    study, rng, statuses = live.study, random.Random(2), set()
    people = [live.recruit().arrive().answer(count) for count in (None, None, None, 5)]
    close_blocks(study, [1, 2])
    first, second, third, slow = people
    steps = [
        lambda: roster.set_aside(study, first.label, "odd"),
        lambda: admin.post("/person/erase", who=second.label, sure="on"),
        lambda: slow.answer(2),
        lambda: slow.answer(),
        lambda: third.post("withdraw"),
        lambda: configure(study, exclusions={"min_rt_ms": 6000}),
        lambda: configure(study, server={"margin": 2}),
        lambda: live.run("backup"),
    ]
    admin.post("/results/export")
    for number, step in enumerate(rng.sample(steps, len(steps))):
        step()
        reply = admin.get("/admin/results/export.zip")
        statuses.add(reply.status_code)
        if reply.status_code != 200:
            admin.post("/results/export")
            continue
        export(study, fresh := tmp_path / f"fresh{number}")
        with zipfile.ZipFile(io.BytesIO(reply.data)) as held:
            tables = {n.rpartition("/")[2]: held.read(n) for n in held.namelist() if "/data/" in n}
        assert tables == {path.name: path.read_bytes() for path in fresh.glob("data/*")}
    assert statuses == {200, 410}
