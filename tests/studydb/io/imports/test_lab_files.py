"""Trials as PsychoPy, Pavlovia, OpenSesame, Gorilla and jsPsych write them."""

import json

import pandas as pd
import pytest

from studydb import frames
from studydb.design.items import Item
from studydb.participants.places import places
from studydb.study import Study
from tests.studydb.io.conftest import FOUR, TYPED
from tests.support.needs import shared_data

ANSWERED = [("1", "001", "B", 600), ("2", "002", "B", 800)]
OPENSESAME = """subject_nr,word,response,response_time,correct
1,001,j,600,1
1,002,None,3001,0
2,002,j,800,0
"""
PSYCHOPY = """participant,word,resp.keys,resp.corr,resp.rt,
1,,,,,
1,001,j,1,0.6,
1,002,None,0,,
2,002,j,0,0.8,
"""
PAVLOVIA = """participant,word,resp.keys,resp.rt
1,001,"[""j""]",[0.6]
1,002,[],[]
2,002,['J'],[0.8]
"""
GORILLA = """\
Event Index,Participant Private ID,Zone Type,Reaction Time,Response,Correct,Timed Out,word
1,1,fixation,250,,0,,001
2,1,content_audio,310,AUDIO STARTED,0,,001
3,1,response_keyboard,600,Venus,1,,001
4,1,timelimit_screen,3000,TIMEOUT,0,1,002
5,2,response_keyboard,800,Steam,0,,002
END OF FILE
"""
GORILLA_2 = """Participant Private ID,Response Type,Response,Reaction Time,Correct,word
1,continue,continue,9000,0,
1,action,audio started,310,0,001
1,response,Venus,600,1,001
1,timedOut,,3000,0,002
2,response,Steam,800,0,002
"""
JSPSYCH = json.dumps(
    [
        {"trial_type": "survey", "rt": 5000, "response": {"age": 30}, "subject": 1},
        {"rt": 600, "response": 1, "subject": 1, "stimulus": {"id": "001"}},
        {"rt": None, "response": None, "subject": 1, "stimulus": {"id": "002"}},
        {"rt": 800, "response": 1, "subject": 2, "stimulus": {"id": "002"}},
    ]
)


def columns(participant, rt, item="word"):
    named = {"participant_id": participant, "item_id": item, "rt_ms": rt}
    return [f"--column={ours}={theirs}" for ours, theirs in named.items()]


BY_SUBJECT = columns("subject_nr", "response_time")
BY_PARTICIPANT = [*columns("participant", "resp.rt"), "--rt-unit=s"]
BY_PRIVATE_ID = columns("Participant Private ID", "Reaction Time")
PROGRAMS = {
    "OpenSesame": (OPENSESAME, BY_SUBJECT),
    "OpenSesame, filtered": (
        OPENSESAME,
        [*BY_SUBJECT, "--column=response=", "--where=response!=None"],
    ),
    "OpenSesame, one item's variables": (
        OPENSESAME.replace("response,response_time", "response_kb,response_time_kb"),
        columns("subject_nr", "response_time_kb"),
    ),
    "PsychoPy, by scores": (PSYCHOPY, [*BY_PARTICIPANT, "--column=correct=resp.corr"]),
    "PsychoPy, by keys": (PSYCHOPY, [*BY_PARTICIPANT, "--keys=f=A,j=B"]),
    "Pavlovia": (PAVLOVIA, [*BY_PARTICIPANT, "--column=choice=resp.keys", "--keys=,=A,j=B"]),
    "Gorilla": (GORILLA, [*BY_PRIVATE_ID, "--repeats=first"]),
    "Gorilla's second builder": (GORILLA_2, [*BY_PRIVATE_ID, "--column=choice=Response"]),
    "jsPsych's buttons": (JSPSYCH, [*columns("subject", "rt", "stimulus.id"), "--keys=0=A,1=B"]),
}


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_time_out_is_never_stored_as_an_answer(importer, program):
    content, options = PROGRAMS[program]
    importer("humans", content, *options)
    assert importer.trials() == ANSWERED


def test_each_refusal_names_the_option_that_gets_past_it(importer):
    keys = [*BY_PARTICIPANT, "--column=choice=resp.keys"]
    twice = PAVLOVIA.replace("[0.8]", '"[0.8, 0.9]"').replace("['J']", "\"['j', 'f']\"")
    for content, options, way in (
        (OPENSESAME, [], " ".join(BY_SUBJECT).replace("--column=", "--column ")),
        (OPENSESAME + "2,001,None,3000,1", BY_SUBJECT, "--where response!=None."),
        (GORILLA_2 + "2,action,Mars,700,1,001", BY_PRIVATE_ID, "--column event=."),
        (OPENSESAME, [*BY_SUBJECT, "--where=response_time>=200"], "COLUMN!=VALUE"),
        (OPENSESAME, [*BY_SUBJECT, "--where=nope!=1"], "has no column nope"),
        (
            PSYCHOPY,
            BY_PARTICIPANT,
            "--column correct=resp.corr, or the choice with --column choice=",
        ),
        (PSYCHOPY, keys, "--keys f=A,j=B"),
        (PSYCHOPY, [*keys, "--keys=f=A"], "which --keys doesn't name"),
        (PSYCHOPY, [*keys, "--keys=f=left,j=right"], "--column left=NAME"),
        (twice, [*keys, "--keys=f=A,j=B"], "--repeats first"),
        ("#\n# Columns below this comment are as follows:\n# 1. item.\n1,Key,a\n", [], "PCIbex"),
    ):
        assert way in importer.refusal("humans", content, *options)
    importer("humans", twice, *keys, "--keys=f=A,j=B", "--repeats=first")
    assert importer.trials() == ANSWERED


def test_where_takes_alternatives_and_finds_values_as_json_writes_them(importer):
    rows = [("1", "001", "main", 1), ("2", "001", "Extra", 1.0), ("3", "001", "pilot", 1)]
    rows += [("4", "001", "main", None), ("5", "001", "main", 2)]
    names = "participant_id", "item_id", "part", "take"
    records = [dict(zip(names, row, strict=True), rt_ms=900, choice="A") for row in rows]
    filters = "part=main", "part==extra", "take!=None", "take != 2.0"
    importer("humans", json.dumps(records), *(f"--where={one}" for one in filters))
    assert importer.trials("participant_id") == [("1",), ("2",)]


def test_sides_become_the_items_own_options(importer):
    content = "participant_id,item_id,rt_ms,key,first\n"
    content += "p1,001,900,q,Venus\np1,002,900,q,Ice\np2,001,900,p,Venus\np2,002,900,P,Ice\n"
    options = "--column=choice=key", "--column=left=first", "--keys=q=left,p=right"
    importer("humans", content, *options)
    assert importer.trials("choice", "rotation") == [("B", 1), ("A", 0), ("A", 1), ("B", 0)]


def test_only_first_showings_are_kept_and_a_time_out_was_one(importer, save):
    header = "participant_id,item_id,rt_ms,correct\n"
    rows = "p1,001,,\np1,001,900,1\np1,002,,0\np1,001,500,1\np1,002,450,0\np2,002,1100,0\n"
    files = [save(header + rows, "b.csv"), save(header + "p2,002,480,1\n", "a.csv")]
    assert "--repeats first" in importer.refusal("humans", files)
    assert "Skipped 3 rows showing an item again" in importer("humans", files, "--repeats=first")
    assert "--repeats first" in importer.refusal("humans", files[1:])
    importer("humans", files[1:], "--repeats=first")
    assert importer.trials("participant_id", "rt_ms") == [("p1", 900), ("p2", 1100)]


def test_ids_that_differ_only_in_case_are_one_participant(importer):
    header = "participant_id,item_id,choice,rt_ms\n"
    assert "'anna' as 'ANNA'" in importer("humans", header + "ANNA,001,A,900\nanna,002,A,800\n")
    importer("humans", header + "Anna,Q3,A,700\nanna,001,A,900\n")
    assert importer.trials("participant_id") == [("ANNA",)] * 3


def test_more_options_and_what_a_score_alone_tells(make_importer):
    importer = make_importer(FOUR)
    header = "participant_id,item_id,rt_ms,"
    importer("humans", header + "choice\np1,a,900,clay\np1,b,900,Oak\n")
    importer("humans", header + "correct\np2,a,900,1\np2,b,900,0\n")
    stored = [("D", False), ("A", True), ("C", True), ("", False)]
    assert importer.trials("choice", "correct") == stored
    assert "row 2: column 'choice' holds 'D'" in importer.refusal(
        "humans", header + "choice\np,b,900,D"
    )


def test_typed_answers_are_kept_as_typed_and_scored_by_value(make_importer):
    importer = make_importer(TYPED)
    rows = 'p1,a,"1,200",900,400\np1,b,None,900,300\np2,a,12,900,NA\np2,b,,9000,\n'
    importer("humans", "participant_id,item_id,choice,rt_ms,first_key_ms\n" + rows)
    assert importer.trials("choice", "correct") == [("1,200", True), ("None", True), ("12", False)]
    assert importer.trials("first_key_ms")[:2] == [(400,), (300,)]


def test_a_typed_number_is_right_however_a_spreadsheet_saved_it(make_importer):
    answers = {"a": "2.5", "b": "1200", "c": "-4"}
    importer = make_importer([Item(name, ("?",), (), right, 1) for name, right in answers.items()])
    rows = "1;a;2,5\n1;b;1.200\n1;c;(4)\n2;a;3,5\n2;b;1.200,00\n2;c;4-\n3;a;(2,5)\n3;c;4\n"
    header = "participant_id;item_id;choice;rt_ms\n"
    assert "Took typed numbers" in importer("humans", header + rows.replace("\n", ";900\n"))
    wrong = [choice for choice, correct in importer.trials("choice", "correct") if not correct]
    assert wrong == ["3,5", "(2,5)", "4"]


def test_the_first_key_is_in_the_unit_that_its_name_gives(make_importer):
    importer = make_importer(TYPED)
    header = "participant_id,item_id,choice,rt_s,"
    importer("humans", header + "first_key_ms\np1,a,1,2.5,900\n")
    importer("humans", header + "onset\np2,a,1,2.5,0.9\n", "--column=first_key_ms=onset")
    assert importer.trials("rt_ms", "first_key_ms") == [(2500, 900)] * 2
    late = header + "onset\np3,a,1,2.5,900\n", "--column=first_key_ms=onset"
    assert "after the response" in importer.refusal("humans", *late)


def test_trials_without_ids_belong_to_nobody_and_are_added_once(importer):
    first = "item_id,rt_ms,correct\n001,900,1\n001,900,1\n002,800,0\n"
    assert "Added 3; 0" in importer("humans", first)
    assert "Added 1; 3" in importer("humans", first + "002,700,1\n")
    other = "item_id,rt_ms,correct\n001,900,0\n001,950,1\n002,850,1\n"  # 900 by chance
    assert "Added 3; 0" in importer("humans", other)
    assert set(frames.load_participants(importer.study)["kind"]) == {"anonymous"}
    assert [block.usable for block in places(importer.study)] == [0, 0]
    named = "subject,item_id,rt_ms,correct\n1,001,700,1\n2,001,600,1\n"
    assert "--column participant_id=subject" in importer.refusal("humans", named)
    assert "both a mean and" in importer.refusal("humans", "item_id,rt_ms\n001,900\n")


def test_item_means_are_stored_with_nothing_invented(make_importer):
    importer = make_importer([Item(name, (), (), "", 1) for name in "ab"])
    table = "item_id,rt_s,tokens\na,12.5,310.4\nb,200.25,1200\n"
    assert "2 item means" in importer("humans", table)
    importer("models", table, "--model=r", "--column=thinking_tokens=tokens")
    loaded = frames.load(importer.study)
    assert loaded.participants["kind"].tolist() == ["means"]
    assert importer.trials("rt_ms", "choice") == [(12_500, ""), (200_250, "")]
    assert importer.samples("condition", "thinking_tokens") == [
        ("imported", 310),
        ("imported", 1200),
    ]
    unknown = loaded.trials[["correct", "rotation"]], loaded.samples[["correct", "prompt_tokens"]]
    assert all(frame.isna().all(axis=None) for frame in unknown)
    assert "never change" in importer.refusal("humans", table.replace("12.5", "13"))


@pytest.mark.parametrize(
    ("name", "items", "file", "options", "count", "median"),
    [
        ("devarda", "points.csv", "points.csv", [], 821, "rt_s"),
        ("syllogisms", "items.csv", "trials.csv", ["--column=rt_ms=rt", "--rt-unit=s"], 959, "rt"),
    ],
)
def test_public_data_without_participants(cli, tmp_path, name, items, file, options, count, median):
    data = shared_data(name)
    cli("init", tmp_path, "--items", data / items)
    cli("-C", tmp_path, "import", "humans", data / file, *options)
    with Study.open(tmp_path) as study:
        times = frames.load_trials(study)["rt_ms"]
    assert len(times) == count
    assert times.median() == pytest.approx(1000 * pd.read_csv(data / file)[median].median())


def test_a_file_with_one_row_a_person_is_named_as_such(importer):
    qualtrics = "ResponseId,q1,q1_Page Submit,q2_Page Submit,q3_Page Submit\nR_1,1,4.5,6.5,7\n"
    otree = "participant.code,t.1.player.rt,t.2.player.rt,t.3.player.rt\nab,4,5,6\n"
    for content, options in (
        (qualtrics, []),
        (qualtrics, ["--column=participant_id=ResponseId"]),
        (otree, []),
        ("participant_id,rt_001,rt_002,rt_Q3\np1,900,800,700\n", []),
    ):
        assert "one row a person" in importer.refusal("humans", content, *options)


def test_seconds_can_be_named_and_an_item_can_be_in_two_columns(make_importer):
    importer = make_importer([Item(name, (), (), "", 1) for name in ("MP plain", "MP_negated")])
    content = "rule,form,Time (s)\nMP,plain,4.5\nMP,negated,9.25\n"
    importer("humans", content, "--column=item_id=rule+form", "--column=rt_s=Time (s)")
    assert importer.trials("item_id", "rt_ms") == [("MP plain", 4500), ("MP_negated", 9250)]


def test_a_part_of_an_items_name_may_be_none_or_a_nested_field(make_importer):
    importer = make_importer([Item(name, (), (), "", 1) for name in ("MP none", "MT None")])
    timeline = [
        {"trial_type": "key", "rt_ms": 900, "stimulus": {"rule": rule, "negation": negation}}
        for rule, negation in (("MP", "none"), ("MT", "None"), ("MT", None), ("MT", "NA"))
    ]
    item = "--column=item_id=stimulus.rule+stimulus.negation"
    assert "Skipped 2 rows with no item" in importer("humans", json.dumps(timeline), item)
    assert importer.trials("item_id") == [("MP none",), ("MT None",)]
