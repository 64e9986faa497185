import json
import math
import random
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sqlalchemy import update

from studydb import frames
from studydb.db import log
from studydb.db import tables as t
from studydb.design.blocks import open_blocks
from studydb.design.items import Item, main_items
from studydb.io.columns import ITEM_TEXT
from studydb.io.export import folder as export
from studydb.io.imports import bulk
from studydb.models.status import SampleStatus
from studydb.operations.erase import erase_person
from studydb.participants import roster
from studydb.study import Study
from tests.studydb.io.conftest import TYPED
from tests.support.needs import ROOT
from tests.support.participant import PREVIEW, Participant
from tests.support.studies import configure, new_study
from thinkcost.analysis import selection
from thinkcost.analysis.simulation.simulate import simulate
from thinkcost.analysis.tables import compute
from thinkcost.webexp.app import create_app


def data_file(folder, table):
    (path,) = folder.glob(f"data/study-*_table-{table}_data.csv")
    return path


def table_of(folder, table):
    return pd.read_csv(data_file(folder, table), keep_default_na=False)


def whole_text(folder):
    return "".join(path.read_text("utf-8") for path in folder.rglob("*") if path.is_file())


def reimport(cli, exported, folder):
    cli("init", folder, "--items", data_file(exported, "items"))
    cli("-C", folder, "import", "humans", data_file(exported, "trials"))
    traces = exported.glob("data/*_table-traces_data.csv")
    cli("-C", folder, "import", "models", *traces, data_file(exported, "samples"))
    return Study.open(folder)


def assert_same_results(first, second, *, with_text):
    before, after = (compute(selection.load(s, selection.Selection())) for s in (first, second))
    for name, table in before.items():
        # The surface baseline needs the items' words, and the chance level their options.
        if with_text or not name.startswith(("surface", "omitted", "participant_checks")):
            pd.testing.assert_frame_equal(after[name], table, check_exact=True, obj=name)
    return before


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """A study that was run for real, with one person of each fate."""
    folder = tmp_path_factory.mktemp("live") / "Étude 2_b"
    with new_study(folder, blocks=2, block_size=8, seed=7) as study:
        configure(study, exclusions={"min_rt_ms": 150}, analysis={"parameters": {"m": 3}})
        client = create_app(study).test_client()
        open_blocks(study, [1], pilot=True)
        cast = {"pilot": Participant(client)}
        cast["pilot"].take_part()
        open_blocks(study, [1, 2])
        for fate in ("a", "b", "c", "d", "fast", "left", "careless", "aside", "erased", "flagged"):
            cast[fate] = Participant(client, webdriver=fate == "flagged").arrive()
        for fate in ("a", "b", "c", "d", "aside", "erased", "flagged"):
            hidden = 50 if fate == "a" else 0  # two people's could by chance leave an item no trial
            cast[fate].answer(4, rt_ms=200).answer(2, hidden_ms=hidden).answer()
            cast[fate].finish("I am Secret.")
        cast["fast"].answer(rt_ms=400).finish()
        cast["left"].answer(5)
        cast["careless"].answer(attentive=False).finish()
        roster.set_aside(study, cast["aside"].label, "Secret told us so.")
        erase_person(study, cast["erased"].label)
        with study.write() as db:
            rows = [
                ("m", "greedy", item.item_id, 1, 90 + n % 5, 100 + n * 37 % 90, "A", "answered")
                for n, item in enumerate(main_items(db))
            ]
            bulk.store_samples(db, pd.DataFrame(rows, columns=SAMPLE_COLUMNS), "imported")
            spec = {"model": "/home/Secret/weights", "options": {"key": "Secret"}, "top_p": 1}
            db.execute(update(t.sample_versions).values(source="run", spec=spec))
            db.execute(update(t.samples).values(trace="=Apples explain\rit", answer_text="A"))
            failed = update(t.samples).where(t.samples.c.id == 1)
            db.execute(failed.values(status="error", choice=None, answer_text="Key Secret is bad"))
        study.cast, study.client = cast, client
        yield study


SAMPLE_COLUMNS = [
    *("model", "condition", "item_id", "run"),
    *("prompt_tokens", "thinking_tokens", "choice", "status"),
]


@pytest.mark.parametrize("options", [[], ["--with-text"]], ids=["without text", "with text"])
def test_an_export_imports_back_to_the_same_results(live, cli, tmp_path, options):
    cli("-C", live.folder, "export", tmp_path / "out", *options)
    with reimport(cli, tmp_path / "out", tmp_path / "again") as again:
        results = assert_same_results(live, again, with_text=bool(options))
        assert again.settings.seed == 7
        if options:
            export.export(again, tmp_path / "twice", with_text=True)
            first, second = (table_of(tmp_path / name, "traces") for name in ("out", "twice"))
            assert len(first) == 15
            pd.testing.assert_frame_equal(first, second)
            alone = "import", "models", data_file(tmp_path / "out", "traces")
            assert "go with the samples" in cli("-C", again.folder, *alone, fails=True).output
    assert set(results["exclusions"]["rule"]) == {"too_fast", "incomplete", "attention", "manual"}
    assert len(results["alignment"])
    for what, table in ("humans", "trials"), ("models", "samples"):
        said = cli("-C", live.folder, "import", what, data_file(tmp_path / "out", table)).output
        assert "Added 0" in said


def test_an_export_is_psych_ds(live, tmp_path):
    export.export(live, out := tmp_path / "out", with_text=True)
    description = json.loads((out / "dataset_description.json").read_text("utf-8"))
    assert (description["@context"], description["@type"]) == ("https://schema.org/", "Dataset")
    assert description["name"] == "Étude 2_b"
    assert description["description"]
    used = set()
    for path in (out / "data").iterdir():
        name = re.fullmatch(r"study-Etude2b_table-([a-z]+)_data\.csv", path.name)
        used |= {(name[1], column) for column in pd.read_csv(path)}
    assert sorted(description["variableMeasured"]) == sorted({column for _, column in used})
    codebook = pd.read_csv(out / "codebook.csv").dropna()
    assert set(zip(codebook["table"], codebook["column"], strict=True)) == used
    assert json.loads((out / "frozen-design.json").read_text("utf-8"))["design"]["seed"] == 7
    assert set(table_of(out, "traces")["trace"]) == {"'=Apples explain\nit"}
    reasons = {"", "pilot", "practice", "attention_trial", "interrupted", "too_fast", "manual"}
    assert reasons < set(table_of(out, "trials")["excluded"])
    with live.read() as db:
        assert log.entries(db, "export")[-1].detail == {"path": str(out)}


@pytest.mark.parametrize("with_text", [False, True])
def test_an_export_is_safe_to_publish(live, tmp_path, with_text):
    export.export(live, out := tmp_path / "out", with_text=with_text)
    text = whole_text(out)
    for person in live.cast.values():
        assert not any(
            secret in text for secret in (*person.link.values(), person.session["token"])
        )
    assert "Secret" not in text
    assert live.env("THINKCOST_SECRET") not in text
    assert not re.search(r"\d\d:\d\d|(?<![\w.])1[6-9]\d{8}\b", text)
    assert ("Apples explain" in text) == ("begins" in text) == with_text


def test_previews_returned_and_erased_people_are_only_counted(make_study, database_url, tmp_path):
    study = make_study(blocks=1, block_size=2, database_url=database_url)
    open_blocks(study, [1])
    client = create_app(study).test_client()
    kept, withdrawn, erased = (Participant(client).arrive().answer() for _ in range(3))
    withdrawn.withdraw()
    erase_person(study, erased.label)
    Participant(client, PREVIEW).take_part()
    written = export.export(study, out := tmp_path / "out")
    assert written.left_out == {"previews": 1, "returned": 1, "erased": 1}
    for table in ("trials", "participants"):
        assert set(table_of(out, table)["participant_id"]) == {kept.label}


def test_a_simulated_study_stays_simulated(make_study, cli, tmp_path):
    study = make_study(blocks=1, block_size=12)
    simulate(study, [0.5, 0.3], [3], people=6, seed=1)
    out = tmp_path / "out"
    assert "SIMULATED" in cli("-C", study.folder, "export", out).output
    assert all(pd.read_csv(path)["simulated"].all() for path in (out / "data").iterdir())
    assert all(
        "SIMULATED" in (out / name).read_text()
        for name in ("README.md", "dataset_description.json")
    )
    with reimport(cli, out, tmp_path / "again") as again:
        assert_same_results(study, again, with_text=False)
        loaded = frames.load(again)
        assert loaded.simulated
        assert {*loaded.participants["kind"], *loaded.versions["source"]} == {"simulated"}
        real = tmp_path / "real.csv"
        table_of(out, "trials").assign(participant_id="x", simulated=False)[-1:].to_csv(real)
        refusal = cli("-C", again.folder, "import", "humans", real, fails=True).output
        assert "can't take real participants" in refusal


def test_the_pool_is_never_published(study, tmp_path):
    export.export(study, out := tmp_path / "out", with_text=True)
    assert set(table_of(out, "items")["block"]) == {0, 1, 2, 3, 4}
    assert len(table_of(out, "items")) == 162


FORMATS = {
    "four options": (("Oak", "Tin", "Wool", "None"), "ABCD", "ABCD"),
    "typed": ((), ["1", "2", "-3|minus three"], ["1", "2.0", "-3", "NA", "=1+1"]),
    "several right": (("Oak", "```\n T  n\n```", *"abcdefg"), ["A|I", "B"], "ABI"),
    "item means": None,
    "anonymous": (("Yes", "No"), "AB", "AB"),
}


@pytest.mark.parametrize(
    ("form", "with_text"),
    [*((form, True) for form in FORMATS), ("four options", False), ("typed", False)],
)
def test_every_format_and_condition_survives_the_round_trip(
    make_study, cli, tmp_path, form, with_text
):
    rng = random.Random(1)
    options, answers, choices = FORMATS[form] or ((), [""], [""])
    context = () if form == "item means" else ("A question?",)
    items = [
        Item(f"i{n:02}", context, options, rng.choice(answers), 1, attributes=own)
        for n in range(12)
        for own in [{"source": "=ab"[n % 3]} | ({"surprisal": n / 7} if n else {})]
    ]
    kind = {"item means": "means", "anonymous": "anonymous"}.get(form, "imported")
    trials = pd.DataFrame(
        {"participant_id": f"p{person}" if kind == "imported" else f"{kind}-0001", "kind": kind}
        | {"item_id": item.item_id, "choice": rng.choice(choices), "rt_ms": rng.uniform(2e3, 9e3)}
        | {"rotation": rng.randrange(len(options)) if options else None}
        | {"first_key_ms": rng.uniform(900, 1900) if form == "typed" else None}
        for person in range(1 if kind == "means" else 4)
        for item in items
    )
    conditions = {
        "greedy": {"temperature": 0},
        "reworded": {"instructions": "other.md"},
        "off": {"thinking": False},
        "sampled": {"main": True},
        "short": {"thinking_budget": 500},
    }
    samples = pd.DataFrame(
        {"model": "m", "condition": name, "item_id": item.item_id, "run": 1, "status": "answered"}
        | {"rotation": rotation, "choice": rng.choice(choices), **facts}
        | {"prompt_tokens": rng.randrange(50, 90), "thinking_tokens": rng.randrange(50, 500)}
        for name, facts in conditions.items()
        for item in items
        for rotation in range(len(options) if name == "greedy" and options else 1)
    )
    first = make_study(items, task="plain")
    configure(first, analysis={"covariates": ["surprisal"], "by": "source"})
    with first.write() as db:
        bulk.store_trials(db, trials, "imported", first.settings.exclusions)
        bulk.store_samples(db, samples, "imported")
    export.export(first, out := tmp_path / "out", with_text=with_text)
    with reimport(cli, out, tmp_path / "again") as again:
        before, after = frames.load(first), frames.load(again)
        assert again.settings.analysis == first.settings.analysis
        if not with_text:  # what is otherwise the same frames can't give other tables
            assert_same_results(first, again, with_text=False)
    for name in ("participants", "trials", "samples", "versions", "items"):
        unlike = ["sample_id", "created_at", *([] if with_text else ITEM_TEXT)]
        ours, theirs = (
            getattr(f, name).drop(columns=unlike, errors="ignore") for f in (before, after)
        )
        pd.testing.assert_frame_equal(theirs, ours, check_exact=True, check_like=True, obj=name)
    assert (table_of(out, "trials")["participant_id"] == "").all() == (kind != "imported")


def test_participants_attributes_leave_as_totals_and_singly_only_on_request(
    make_importer, cli, tmp_path
):
    importer = make_importer()
    rows = "".join(
        f"p{n},{item},A,{2000 + n},{('calm', 'rushed')[n % 2]},{71 + n},{sure}\n"
        for n in range(3)
        for item, sure in (("001", 5), ("002", 2))
    )
    header = "participant_id,item_id,choice,rt_ms,condition,age,confidence\n"
    importer("humans", header + rows, "--keep=condition", "--keep=age", "--keep=confidence")
    configure(importer.study, analysis={"by": "condition"})
    with importer.study.write() as db:
        db.execute(update(t.participants).values(free_text={"strategy": "Secret"}))
    command = ["-C", importer.study.folder, "export"]

    assert "only as totals: condition, age" in cli(*command, out := tmp_path / "out").output
    assert not {"condition", "age"} & {*table_of(out, "trials"), *table_of(out, "participants")}
    assert (out / "participant-totals.csv").read_text().splitlines()[1:] == [
        "condition,calm,2,,",
        "condition,rushed,1,,",
        "age,,3,72.0,1.0",
    ]
    assert export.settings_beside(data_file(out, "items")).analysis.by is None

    cli(*command, out := tmp_path / "more", "--keep=condition")
    assert "Secret" not in whole_text(out)
    cli("init", tmp_path / "again", "--items", data_file(out, "items"))
    cli("-C", tmp_path / "again", "import", "humans", data_file(out, "trials"))
    with Study.open(tmp_path / "again") as again:
        loaded = frames.load(again)
        assert again.settings.analysis.by == "condition"
    assert (loaded.participant_attributes, loaded.trial_attributes) == (
        ("condition",),
        ("confidence",),
    )
    assert loaded.participants["condition"].tolist() == ["calm", "rushed", "calm"]
    again = "-C", tmp_path / "again", "import", "humans", data_file(out, "trials")
    assert "Skipped 4 rows whose" in cli(*again, "--where=participant_id=p0").output
    assert "no attribute 'sex'" in cli(*command, tmp_path / "x", "--keep=sex", fails=True).output


def test_samples_keep_their_score_dollars_and_measures(make_importer, cli, tmp_path):
    importer = make_importer(TYPED)
    importer("humans", "participant_id,item_id,choice,rt_ms\np,a,1,900")
    importer("models", 'model,item_id,thinking_tokens,choice,depth\nm,a,9,"1,200",3\nm,b,9,2,4')
    with importer.study.write() as db:
        for number, address in (1, "openrouter.ai"), (2, "gpu.secret.edu:8000"):
            this = update(t.samples).where(t.samples.c.id == number)
            sample = db.execute(this.values(cost=0.25, address=address).returning(t.samples)).one()
        key = {"version": sample.version, "item_version": sample.item_version}
        db.execute(t.measures.insert().values(**key, measure="surprisal", value=80.5))
    export.export(importer.study, out := tmp_path / "out")
    assert table_of(out, "samples")["correct"].tolist() == [True, False]
    with reimport(cli, out, tmp_path / "again") as again:
        after = frames.load(again)
    assert after.samples[["cost", "address", "depth"]].to_numpy().tolist() == [
        [0.25, "openrouter.ai", 3],
        [0.25, "unlisted", 4],
    ]
    assert after.sample_attributes == ("depth",)
    assert after.measures.to_numpy().tolist() == [["m", "imported", "b", "surprisal", 80.5]]


def test_a_failed_export_leaves_nothing_and_none_overwrites(study, cli, tmp_path, monkeypatch):
    (out := tmp_path / "exports" / "out").mkdir(parents=True)
    with monkeypatch.context() as patch:
        patch.setattr(export, "describe", lambda *_: Path("/nonexistent/x").touch())
        cli("-C", study.folder, "export", out, fails=True)
    assert list(out.parent.rglob("*")) == [out]
    cli("-C", study.folder, "export", out)
    assert table_of(out, "trials").empty
    assert "not empty" in cli("-C", study.folder, "export", out, fails=True).output


def test_the_documented_pandas_code_runs(live, tmp_path, monkeypatch):
    export.export(live, tmp_path / "dataset")
    monkeypatch.chdir(tmp_path)
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/import.md").read_text("utf-8"), re.S)
    exec(code, names := {})
    means = frames.load_trials(live).query("excluded == ''").groupby("item_id")["rt_ms"].mean()
    assert len(means) == 16
    assert names["ln_rt"].to_dict() == pytest.approx(means.map(math.log).to_dict())


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_the_r_code_in_an_exports_readme_gives_the_accuracy_that_score_shows(cli, tmp_path):
    cli("score", "--task", "binary", "--out", tmp_path)
    cli("-C", tmp_path / "binary", "export", out := tmp_path / "out")
    readme = (out / "README.md").read_text("utf-8")
    assert "also counts the samples that reached the token cap" in readme
    (code,) = re.findall(r"```r\n(.*?)```", readme, re.S)
    (script := tmp_path / "read.R").write_text(f"{code}\ncat(accuracy, length(ln_rt))")
    printed = subprocess.check_output(["Rscript", script], cwd=out, text=True)
    assert printed == "0.6 100"


WORDS = st.text("aB07é处=+-'\",;.", min_size=1, max_size=5)
NAMES = WORDS.filter(lambda name: not re.fullmatch(r"\d+\.0", name))
RTS = st.floats(0, 200_000) | st.floats(1000, 20_000) | st.sampled_from([1.234, 300, 120_000])
COUNTS = st.none() | st.integers(1, 40_000)


@settings(max_examples=8, phases=[Phase.generate])  # shrinking would take minutes
@given(data=st.data(), with_text=st.booleans())
def test_any_study_survives_the_round_trip(cli, tmp_path, data, with_text):
    def some(values, least, most):
        return data.draw(st.lists(values, min_size=least, max_size=most, unique=True))

    def one(*choices):
        return data.draw(st.sampled_from(choices))

    items = [
        Item(name, tuple(some(WORDS, 1, 3)), tuple(some(WORDS, 2, 2)), one("A", "B"), one(1, 2))
        for name in some(NAMES, 6, 8)
    ]
    trials = [
        (person, item.item_id, one("A", "B"), data.draw(RTS), one("", "", "", "=sneezed"))
        for person in some(NAMES, 1, 4)
        for item in items
    ]
    samples = [
        (model, "greedy", item.item_id, 1, data.draw(COUNTS), data.draw(COUNTS), choice, status)
        for model in some(NAMES, 1, 2)
        for item in items
        for status in [one("answered", "answered", *map(str, SampleStatus))]
        for choice in [one("A", "B") if status == "answered" else ""]
    ]
    folder = Path(tempfile.mkdtemp(dir=tmp_path))
    with new_study(folder / "first", items, task="plain") as first:
        with first.write() as db:
            columns = ["participant_id", "item_id", "choice", "rt_ms", "excluded"]
            rules = first.settings.exclusions
            bulk.store_trials(db, pd.DataFrame(trials, columns=columns), "imported", rules)
            frame = pd.DataFrame(samples, columns=SAMPLE_COLUMNS, dtype=object)
            bulk.store_samples(db, frame, "imported")
        export.export(first, folder / "out", with_text=with_text)
        with reimport(cli, folder / "out", folder / "second") as second:
            assert_same_results(first, second, with_text=with_text)
            if with_text:
                assert frames.load(second).items.equals(frames.load(first).items)
    shutil.rmtree(folder)
