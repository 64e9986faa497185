import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from studydb import frames
from studydb.design.items import Item
from studydb.errors import StudyError
from studydb.io.imports import TrialOptions, import_trials
from studydb.participants import state
from studydb.participants.places import places
from studydb.study import Study
from tests.studydb.io.conftest import ITEMS
from tests.support.needs import shared_data
from thinkcost.analysis import selection
from thinkcost.analysis.tables import compute

HEADER = "participant_id,item_id,choice,rt_ms"
SCORED = "participant_id,item_id,correct,rt_ms"
TWO = f"{HEADER}\np1,001,B,2000.5\np1,002,B,3000\n"
STORED = [("p1", "001", "B", 2000.5), ("p1", "002", "B", 3000)]


def test_an_import_can_be_repeated_and_extended(make_importer, database_url):
    importer = make_importer(database_url=database_url)
    assert "Added 2; 0 were" in importer("humans", TWO)
    assert "Added 0; 2 were" in importer("humans", TWO)
    assert "Added 2; 2 were" in importer("humans", TWO + "p1,Q3,A,900\n007,Q3,B,800\n")
    assert importer.trials() == [("007", "Q3", "B", 800), *STORED, ("p1", "Q3", "A", 900)]
    assert importer.trials("correct") == [(False,), (True,), (False,), (True,)]
    assert [block.usable for block in places(importer.study)] == [1, 1]
    clash = importer.refusal("humans", f"{HEADER}\np2,001,A,700\np1,002,A,3000\n")
    assert (
        "row 3: the study already has participant_id 'p1', item_id '002', with choice 'B'" in clash
    )


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (f"{SCORED}\np1,001,TRUE,2000.5\np1,002,false,3000\n", []),
        (f"{HEADER}\np1,1.0,2,2000.5\np1,2.0,2,3000\n", []),
        (f"{HEADER}\np1,1,venus,2000.5\np1,2,Steam,3000\n", []),
        (TWO.replace(",", ";").replace(".", ","), []),
        (TWO + "p1,002,B,3000\np1,warm-up,A,900\np1,Q3,,NA\nTotal,,,5900.5\n", []),
        (f"{HEADER}\np1,001,B,2.0005\np1,002,B,3\n", ["--rt-unit", "s"]),
        (f"{HEADER},correct\np1,001,B,2000.5,Venus\np1,002,B,3000,Ice\n", ["--column=correct="]),
        (
            f"{HEADER},Task\np1,001,B,2000.5,main\np1,002,B,3000,Main\np1,x,?,1,x\n",
            ["--where=task=main"],
        ),
        (
            TWO.replace("participant_id", "who") + "p2,001,A,900\n",
            ["--column=participant_id=who", "--where=who=p1"],
        ),
        (f"{HEADER},correct\np1,001,B,2000.5,1\np1,002,B,3000,0\np1,Q3,,9000,0\n", []),
    ],
    ids=[
        "scores",
        "floats",
        "words",
        "decimal commas",
        "non-trials",
        "seconds",
        "ignored",
        "where",
        "where, on a mapped column",
        "a time-out scored as wrong",
    ],
)
def test_other_spellings_give_the_same_trials(importer, content, options):
    importer("humans", content, *options)
    assert importer.trials() == STORED


def test_jspsych_files_one_a_participant(importer, save):
    timeline = [
        {"trial_type": "instructions", "rt": 9000, "view_history": [{"page_index": 0}]},
        {"trial_type": "html-keyboard-response", "rt": 700, "response": "f", "correct": True},
        {"trial_type": "html-keyboard-response", "rt": None, "response": None, "item": 1},
        {"trial_type": "html-keyboard-response", "rt": 1500, "item": 1, "correct": False},
        {"trial_type": "html-keyboard-response", "rt": None, "item": 2, "correct": False},
        {"trial_type": "survey-text", "rt": 4000, "response": {"Q0": "Fun."}},
    ]
    files = [save(json.dumps(timeline), f"{name}.json") for name in ("s01", "s02", "s03")]
    mapping = ["--column=rt_ms=rt", "--column=item_id=item"]
    said = importer("humans", files[:2], *mapping)
    assert "Skipped 6 rows with no item" in said
    assert "Skipped 4 rows with no response" in said
    assert "participant_id=filename" in importer.refusal("humans", files[2:], *mapping)
    namesake = save(json.dumps(timeline), "s03.jsonl")
    assert "another file has its name" in importer.refusal("humans", [files[2], namesake], *mapping)
    importer("humans", files[2:], *mapping, "--column=participant_id=filename")
    assert importer.trials() == [(name, "001", "A", 1500) for name in ("s01", "s02", "s03")]


def test_one_bad_file_keeps_all_out(importer, save):
    files = [save(TWO, "good.csv"), save(f"{HEADER}\np2,nope,A,900\n", "bad.csv")]
    assert "bad.csv, row 2: column 'item_id' holds 'nope'" in importer.refusal("humans", files)


def test_files_with_the_same_columns_may_each_be_saved_their_own_way(importer, save):
    contents = [
        f"{HEADER},take,load\n1.0,001,Venus,2000.5,1.0,1.234\n1.0,002,Ice,1.5e3,1.0,0.5\n",
        f'{HEADER},take,load\n2,001,2,"2,000",1,980\n2,002,1,987,1,980\n',
        "take,load,choice,rt_ms,item_id,participant_id,correct\n1,1,B,800,001,3,1\n",
        f"{HEADER},take,load\n4,001,B,812.5,TRUE,2.5\n".replace(",", ";").replace(".", ","),
    ]
    files = [save(content, f"{n}.csv") for n, content in enumerate(contents)]
    importer("humans", files, "--rt-unit=ms", "--where=take=1", "--keep=load")
    assert importer.trials("participant_id", "choice", "rt_ms", "load") == [
        ("1", "B", 2000.5, 1.234),
        ("1", "A", 1500, 0.5),
        ("2", "B", 2000, 980),
        ("2", "A", 987, 980),
        ("3", "B", 800, 1),
        ("4", "B", 812.5, 2.5),
    ]


def test_a_fault_among_many_files_is_named_with_its_own_file_and_row(importer, save):
    for row, cause in {
        "p,002,A,slow": "s2.csv, row 3: column 'rt_ms' holds 'slow'",
        "p,002,f,900": "s2.csv, row 3: column 'choice' holds 'f'",
        "p0,001,A,900": "s2.csv, row 3: participant_id 'p0', item_id '001' is in .*s0.csv, row 2",
    }.items():
        files = [
            save(f"{HEADER}\np{n},001,B,900\n{row if n == 2 else ''}", f"s{n}.csv")
            for n in range(4)
        ]
        assert re.search(cause, importer.refusal("humans", files))


def test_an_answer_key_is_no_score_in_files_of_one_participant_either(importer, save):
    files = [save(f"{SCORED}\np{n},001,1,900\np{n},002,0,900\n", f"{n}.csv") for n in range(5)]
    assert "looks like an answer key" in importer.refusal("humans", files)


def test_a_failure_while_storing_leaves_nothing(importer, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(state, "_judge", fail)
    assert "No space" in importer.refusal("humans", TWO)


def test_what_is_in_doubt_is_refused_with_its_row(importer):
    key = "".join(f"p{n},001,1,900\np{n},002,0,900\n" for n in range(5))
    for content, cause in {
        TWO
        + "p2,spare,A,900": "row 4: column 'item_id' holds 'spare', which is in the unused pool",
        TWO + "p2,001,A,2.5": "row 4: column 'rt_ms' holds '2.5', and this participant's RTs look",
        TWO + "p2,001,A,-900": "row 4: column 'rt_ms' holds '-900', which cannot be",
        TWO + "p1,1,A,900": "row 4: participant_id 'p1', item_id '001' is in",
        TWO + "p2,001,f,900": "row 4: column 'choice' holds 'f', but it must be A or B",
        TWO + "p2,,A,900": "row 4: column 'item_id' is empty",
        TWO + "NA,001,A,900": "row 4: column 'participant_id' holds 'NA'",
        f"{HEADER}\np1,001,0,900\np1,002,1,900": "row 2: column 'choice' holds '0'",
        f"{HEADER}\np1,Q3,2,900": "an option's number or its words",
        f'{HEADER}\np1,001,A,"1,234"\np1,002,A,987': "--rt-unit",
        f"{SCORED}\np1,001,2,900": "column 'correct' holds '2', which is not a score",
        f"{SCORED}\n{key}": "looks like an answer key",
        f"{HEADER},correct\np1,001,A,900,1": "choice and the item's answer contradict",
        f"{HEADER},old_version\np1,001,A,900,TRUE": "corrected after this trial",
        f"{HEADER},simulated\np1,001,A,900,1\np2,001,A,900,0": "partly simulated",
        "participant_id,item_id,rt\np1,001,900": "Name yours, as in --column rt_ms=rt",
        "participant_id,stimulus,item,rt_ms\np1,<p>Why?</p>,001,900": "--column item_id=item.",
        f"{HEADER},correct\np1,001,,900,1": "'choice' is empty, but the row is scored as correct",
        f"{HEADER},excluded\np1,001,A,900,keep\np1,002,A,900,drop": "row 2: 'keep' counts as a",
        HEADER: "Found no trials",
    }.items():
        assert cause in importer.refusal("humans", content)
    assert "no column 'time'" in importer.refusal("humans", TWO, "--column=rt_ms=time")
    assert "'rt' is not a column to map" in importer.refusal("humans", TWO, "--column=rt=rt_ms")
    assert "NAME=VALUE" in importer.refusal("humans", TWO, "--column=rt")


def test_a_files_own_exclusions_are_honoured_and_can_be_revised(make_importer, database_url):
    importer = make_importer(database_url=database_url)
    rows = "p1,001,A,900,{}\np1,002,A,900,{}\np2,001,A,900,Manual\np2,002,A,900,manual\n"
    importer("humans", f"{HEADER},excluded\n" + rows.format("FALSE", "phone rang"))
    assert importer.trials("excluded") == [("",), ("phone rang",), ("manual",), ("manual",)]
    assert frames.load(importer.study).participants["excluded"].tolist() == ["", "manual"]
    said = importer("humans", f"{HEADER},excluded\n" + rows.format("TRUE", "NA"))
    assert "mark of 2 stored trials" in said
    assert importer.trials("excluded")[:2] == [("excluded",), ("",)]


def test_no_in_other_words_excludes_nothing(importer):
    words = ["Nein", "non", "0,00", "ja"]
    rows = "".join(f"\np{n};001;A;900;{word}" for n, word in enumerate(words))
    importer("humans", HEADER.replace(",", ";") + ";excluded" + rows)
    assert importer.trials("excluded") == [("",), ("",), ("",), ("excluded",)]


def test_an_option_may_be_the_word_none(make_study, save):
    items = [Item("a", ("How many?",), ("Some", "None"), "B", 1), ITEMS[0]]
    study = make_study(items, task="plain")
    with pytest.raises(StudyError, match="'None', which is not one of this item's options"):
        import_trials(study, [save(f"{HEADER}\np1,001,None,900\n")])
    import_trials(study, [save(f"{HEADER}\np1,a,None,900\np2,a,Some,900\np3,a,,900\n")])
    assert frames.load_trials(study)["choice"].tolist() == ["B", "A"]


def test_a_file_that_lost_its_leading_zeros_doubles_nobody(importer):
    importer("humans", TWO.replace("p1", "007"))
    said = importer.refusal("humans", TWO.replace("p1", "7"))
    assert "row 2: participant '7' has the very trial that '007' has" in said
    assert "Added 1" in importer("humans", f"{HEADER}\n7,001,B,950\n")


def test_ids_that_identify_people_are_never_stored(importer):
    ids = ["5f3c9a7e1b2d4c6e8a0b1c2d", "A2XKQ7R91BZT4M", "someone@example.org"]
    content = HEADER + "".join(f"\n{known},001,A,900" for known in [*ids, "ANONYMOUSPERSON"])
    assert "Replaced 3 ids" in importer("humans", content)
    assert "Added 0" in importer("humans", content)
    stored = b"".join(path.read_bytes() for path in importer.study.folder.glob("study.db*"))
    assert b"ANONYMOUSPERSON" in stored
    assert not any(known.encode() in stored for known in ids)


CELLS = st.sampled_from([*"12ABt", "", "NA", "001", "Q3", "900", "1.234", '"1,5"', "1e400", "-1"])


@settings(max_examples=25)
@given(st.lists(st.lists(CELLS, min_size=4, max_size=6), max_size=3))
def test_any_cells_are_stored_whole_or_refused(importer, save, rows):
    path = save("\n".join([f"{HEADER},correct,excluded", *map(",".join, rows)]))
    try:
        receipt = str(import_trials(importer.study, [path], TrialOptions(rt_unit="ms")))
    except StudyError as refusal:
        assert "file.csv" in str(refusal) or "no trials" in str(refusal)  # noqa: PT017
    else:
        assert "Added" in receipt


def test_a_real_jspsych_study(cli, tmp_path):
    data, folder = shared_data("capitals"), tmp_path / "capitals"
    cli("init", folder, "--items", data / "items.csv")
    command = ["-C", folder, "import", "humans", data / "trials.csv"]
    assert "column 'correct' holds 'Lincoln'" in cli(*command, fails=True).output
    command += ["--column=participant_id=subject_id", "--column=rt_ms=rt"]
    assert "column 'correct' holds 'Lincoln'" in cli(*command, fails=True).output
    cli(*command, "--column=correct=response_correct")
    with Study.open(folder) as study:
        data = selection.load(study, selection.Selection())
    tables = compute(data)
    counts = tables["counts"].set_index(["level", "outcome"])["n"]
    assert counts["people", "kept"] == 41
    assert (counts["trials", "anticipation"], counts["trials", "kept"]) == (5, 1713)
    assert data.kept["correct"].mean() == pytest.approx(0.5616, abs=5e-5)
    ceiling = tables["ceiling"].query("method == 'paper'")["reliability"].iloc[0]
    assert ceiling == pytest.approx(0.46, abs=0.015)
