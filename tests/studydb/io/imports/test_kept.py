"""Columns that are kept as attributes of participants and trials."""

import json

import pytest

from studydb import frames

HEADER = "participant_id,item_id,choice,rt_ms"
ROWS = ["p1,001,A,900", "p1,002,A,800", "p2,001,A,700", "p2,002,A,600"]


def content(**columns):
    lines = [[HEADER, *columns], *zip(ROWS, *columns.values(), strict=True)]
    return "\n".join(",".join(map(str, line)) for line in lines)


DESIGN = content(
    condition=["Rushed", "rushed", "calm", "calm"], age=[31, "", 58, ""], confidence=[5, 2, 4, 4]
)


def test_named_columns_are_kept_at_their_level_and_the_rest_are_listed(make_importer, database_url):
    importer = make_importer(database_url=database_url)
    assert "Left out the columns 'condition', 'age', 'confidence'" in importer("humans", DESIGN)
    said = importer("humans", DESIGN, "--keep=condition", "--keep=sure=confidence")
    assert "Left out the columns 'age'." in said
    importer("humans", DESIGN, "--keep=age")
    loaded = frames.load(importer.study)
    assert (loaded.participant_attributes, loaded.trial_attributes) == (
        ("condition", "age"),
        ("sure",),
    )
    assert importer.trials("condition", "age", "sure") == [
        ("Rushed", 31, 5),
        ("Rushed", 31, 2),
        ("calm", 58, 4),
        ("calm", 58, 4),
    ]


def test_a_name_keeps_its_level_in_later_imports(importer):
    importer("humans", DESIGN, "--keep=confidence", "--keep=condition", "--where=participant_id=p1")
    importer("humans", DESIGN, "--keep=confidence", "--where=participant_id=p2")
    assert frames.load(importer.study).trial_attributes == ("confidence",)
    importer("humans", content(condition=["RUSHED"] * 4), "--keep=condition")
    assert set(importer.trials("condition")) == {("Rushed",)}
    varied = content(condition="abab")
    assert "describes a participant" in importer.refusal("humans", varied, "--keep=condition")


def test_an_answer_in_a_survey_row_describes_its_participant(importer):
    timeline = [
        {"participant_id": 1, "trial_type": "survey", "rt_ms": 5000, "response": {"age": 30}},
        {"participant_id": 1, "trial_type": "key", "rt_ms": 900, "item_id": 1, "correct": 1},
    ]
    importer("humans", json.dumps(timeline), "--keep=age=response.age")
    assert frames.load_participants(importer.study)["age"].tolist() == [30]


def test_a_survey_row_is_read_in_csv_too_where_its_answers_are_json_in_one_cell(importer):
    def saved(person, age):
        return (
            '"participant_id","trial_type","rt_ms","response","item_id","correct"\n'
            f'"{person}","html-keyboard-response","900","f","001","true"\n'
            f'"{person}","html-keyboard-response","900","{{","",""\n'
            f'"{person}","survey-text","5000","{{""age"":""{age}"",""comments"":""No""}}","",""\n'
        )

    joined = saved("p1", 30) + saved("p2", 41)
    assert "no column 'response.hand'" in importer.refusal("humans", joined, "--keep=response.hand")
    importer("humans", joined, "--keep=age=response.age")
    assert frames.load_participants(importer.study)["age"].tolist() == [30, 41]


def test_one_participants_file_may_lack_what_is_kept(importer, save):
    def saved(person, age):
        survey = {"trial_type": "survey", "rt_ms": 5000, "response": {"age": age}}
        trial = {"trial_type": "key", "rt_ms": 900, "item_id": 1, "correct": 1}
        return save(json.dumps([survey, trial]), f"{person}.json")

    said = importer("humans", [saved("p1", ""), saved("p2", "41")], "--keep=age=response.age")
    assert "Found no 'response.age' to keep in 1 file" in said
    assert frames.load_participants(importer.study)["age"].fillna(-1).tolist() == [-1, 41]


def test_each_session_of_a_participant_keeps_its_own_survey_answer(importer, save):
    files = [
        save(f"{HEADER},sleep\np1,{item},A,900,\np1,,,,{hours}\n", f"{item}.csv")
        for item, hours in (("001", 8), ("002", 4))
    ]
    importer("humans", files, "--keep=sleep")
    assert importer.trials("item_id", "sleep") == [("001", 8), ("002", 4)]


def test_a_condition_called_none_is_kept_from_a_file_that_has_no_other(importer, save):
    files = [
        save(f"{HEADER},cue,aid\np{n},001,A,900,{word},\np{n},,,,,{word}\n", f"{n}.csv")
        for n, word in enumerate(("arrow", "none"))
    ]
    importer("humans", files, "--keep=cue", "--keep=aid")
    assert importer.trials("cue", "aid") == [("arrow", "arrow"), ("none", "none")]


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("PROLIFIC_PID", "a"),
        ("E-mail", "a"),
        ("IPAddress", "a"),
        ("comments", "a"),
        ("x", "5f3c9a7e1b2d4c6e8a0b1c2d"),
        ("x", "someone@example.org"),
        ("x", "192.0.2.7"),
        ("x", "2001:db8:0:1::7"),
        ("x", "I took this at my desk in the town hall where I work"),
    ],
)
def test_what_could_identify_someone_is_never_kept(importer, header, value):
    said = importer.refusal("humans", content(**{header: [value] * 4}), f"--keep={header}")
    assert "could identify someone" in said


def test_text_that_nobody_shares_is_taken_for_an_id(importer):
    rows = "".join(f"\np{n},001,A,900,token{n}" for n in range(12))
    assert "has their own 'x'" in importer.refusal("humans", f"{HEADER},x{rows}", "--keep=x")
    assert "no column 'y' to keep" in importer.refusal("humans", f"{HEADER},x{rows}", "--keep=y")
