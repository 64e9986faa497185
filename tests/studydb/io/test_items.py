import hashlib
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from studydb.db import meta
from studydb.design.items import Item, all_items
from studydb.design.scoring import is_correct
from studydb.errors import StudyError
from studydb.io.items import art, read_items
from studydb.study import Study
from tests.support.art import archive, art_files
from tests.support.needs import shared_data
from tests.support.studies import filler_items

HEADER = "item_id,context,option_a,option_b,answer"


def test_blocks_practice_and_the_pool(save):
    path = save(f'{HEADER},block\n01,"One.\nTwo  x.",None,NA,b,1.0\n2,c,x,y,A,0\n3,c,x,y,a,NA\n')
    assert read_items(path) == [
        Item("01", ("One.", "Two x."), ("None", "NA"), "B", 1),
        Item("2", ("c",), ("x", "y"), "A", 0),
        Item("3", ("c",), ("x", "y"), "A", None),
    ]


def test_art_with_its_labels(save):
    stories, labels = art_files(3)
    assert read_items(save(stories, "test.jsonl"), save(labels, "labels.lst")) == filler_items(3)


def test_the_real_test_split():
    items = read_items(shared_data("art/test.jsonl"), shared_data("art/test-labels.lst"))
    assert len(items) == art.TEST_ITEMS
    assert [item.answer for item in items[:5]] == list("BAAAB")
    assert not any(item.attributes for item in items)


def test_hugging_faces_columns(save):
    path = save("observation_1,observation_2,hypothesis_1,hypothesis_2,label\na,b,c,d,2\n")
    assert read_items(path) == [Item("row1", ("a", "b"), ("c", "d"), "B")]


def test_art_in_parquet_as_hugging_face_serves_it(save):
    names = "observation_1", "observation_2", "hypothesis_1", "hypothesis_2", "label"
    rows = pd.DataFrame([("a", "b", "c", "d", 2), ("e", "f", "g", "h", 1)], columns=names)
    assert read_items(save(rows.to_parquet(), "validation-00000-of-00001.parquet")) == [
        Item("row1", ("a", "b"), ("c", "d"), "B"),
        Item("row2", ("e", "f"), ("g", "h"), "A"),
    ]


def test_mapped_columns_and_an_answer_in_words(save):
    path = save("id,p1,p2,end,option_a,option_b,answer\n1,a,b,c,Valid,Invalid,invalid\n")
    columns = {"item_id": "id", "obs1": "p1", "obs2": "p2", "obs3": "end"}
    assert read_items(path, columns=columns) == [
        Item("1", ("a", "b", "c"), ("Valid", "Invalid"), "B")
    ]


def test_a_word_count_stands_in_for_the_text(save):
    (item,) = read_items(save("item_id,word_count,answer,block\nx,31,1,1\n"))
    assert (item.word_count, item.has_text, item.answer) == (31, False, "A")


def test_up_to_six_options_and_fewer_for_some_items(save):
    rows = "1,c,u,v,z,w,x,y,z\n2,c,u,v,none,None,NA,,\n"
    items = read_items(save(f"{HEADER},option_c,Option D,option_5,hyp6\n{rows}"))
    assert items == [
        Item("1", ("c",), tuple("uvwxyz"), "F"),
        Item("2", ("c",), ("u", "v", "None"), "C"),
    ]


def test_a_typed_answer_with_a_decimal_comma_counts_by_its_value(save):
    (item,) = read_items(save("item_id;context;answer\n1;5 / 2?;2,5\n"))
    assert is_correct("2.5", item.answer)


def test_numbers_as_spreadsheets_save_them_and_a_column_left_out(save):
    path = save("item_id;a;b;notes\n1;12.400;\u22120,75;2.5\n2;980;\uff13;3.5\n3;;;see above\n")
    items = read_items(path, columns={"notes": ""})
    assert [item.attributes for item in items] == [{"a": 12400, "b": -0.75}, {"a": 980, "b": 3}, {}]


def test_options_from_a_nested_list(save):
    path = save('{"item_id": 1, "context": "c", "choices": ["x", "y"], "answer": "y"}')
    (item,) = read_items(path, columns={"option_a": "choices.0", "option_b": "choices[1]"})
    assert (item.options, item.answer, item.attributes) == (("x", "y"), "B", {})


def test_typed_answers(save):
    path = save("item_id,context,answer\n1,2 + 2?,4 | four|\n2,Legs of a snake?,None\n")
    assert [(item.options, item.answer) for item in read_items(path)] == [
        ((), "4|four"),
        ((), "None"),
    ]
    letters = save("item_id,context,answer\n1,After A?,B\n")
    assert read_items(letters, columns={"option_a": ""}) == [Item("1", ("After A?",), (), "B")]


def test_further_columns_are_attributes(save):
    header = ",item_id,Unnamed: 0,surprisal,cue,code,version,context,question,answer,seen\n"
    rows = "1,a,0,1.234,none,007,2,x,Why?,So,1\n2,b,1,NA,late,12,3,y,How?,So,1\n"
    rows += "3,b,2,NA,late,12,3,y,How?,So,2"
    first, second = read_items(save(header + rows), columns={"context": "question"})
    own = {"own_version": 2, "own_context": "x"}
    assert first.attributes == {"surprisal": 1.234, "cue": "none", "code": "007", **own}
    assert second.attributes == {"cue": "late", "code": "12", "own_version": 3, "own_context": "y"}
    (item,) = read_items(save('{"item_id": 1, "tags": ["a", 2], "n": 2.5}'))
    assert (item.has_text, item.attributes) == (False, {"tags": '["a", 2]', "n": 2.5})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"{HEADER},choice_c\n1,c,x,y,A,z\n", "--column option_c=NAME"),
        (
            f"{HEADER},hyp3,hyp4,hyp5,hyp6,hyp7,hyp8,hyp9,hyp10\n1,c,s,t,A,u,v,w,x,y,z,p,q\n",
            "9 options is the most",
        ),
        (f"{HEADER},option_d\n1,c,x,y,A,z\n", "no column option_c"),
        (f"{HEADER},option_c,option_d\n1,c,x,y,A,,z\n", "'option_c' is empty, but a later"),
        (f"{HEADER},option_c\n1,c,x,y,C,z\n2,c,x,y,C,\n", "row 3: column 'answer' holds 'C'"),
        (f"{HEADER}\n1,c,x,,A\n", "two options, or none"),
        (f"{HEADER}\n1,c,x,y,A\n2,c,,,7\n", "all chosen or all typed"),
        ("item_id,context,left,right,answer\n1,c,x,y,B\n", "seems to have options"),
        ('{"item_id": 1, "context": "c", "choices": ["x", "y"], "answer": 0}', "seems to have"),
        ("item_id,n\n1,2.5\n2,#DIV/0!\n", "row 3: column 'n' holds '#DIV/0!', among numbers"),
        ("item_id,n\n1,2.5\n2,3\n3,about 4\n", "among numbers. Correct it, or .* --column 'n='"),
        (
            "item_id,n\n1,old\n2,Old\n3,old\n",
            "row 3: column 'n' holds 'Old', which is nearly 'old'",
        ),
        ('item_id,n\n1,"1,234"\n2,"5,678"\n', "can be read two ways"),
        ("item_id,n\n1,2\nTotal,2\n", "'Total', which is no item"),
        ("item_id,context,answer\n1,3 - 7?,(4)\n", "a spreadsheet may have changed"),
        ("item_id,context,answer\n1,c,1.2E+15\n", "a spreadsheet may have changed"),
        ("item_id,n,n\n1,2,3\n", "two columns would be 'n'"),
        (f"{HEADER}\n", "holds 0 items"),
        (f"{HEADER}\n1,c,x,y,A\n1,c,x,y,B\n", "row 3: item '1' differs from the one in row 2"),
        (f"{HEADER}\n1,c,x,y,1\n2,c,x,y,0\n", "row 3: column 'answer' holds '0'"),
        (f"{HEADER}\n1,c,x,y,\n", "every item needs an answer"),
        (f"{HEADER}\n1,1 + 1 =,2,1,2\n", "an option's number or its words"),
        (f"{HEADER}\n1,c,x,x,A\n", "the same as another option"),
        (f"{HEADER}\n1,,x,y,A\n", "column 'context' is empty"),
        (f"{HEADER},block\n1,c,x,y,A,1.5\n", "whole number"),
        (f"{HEADER},block\n1,c,x,y,A,0\n", "only block 0"),
        (f"{HEADER},obs1\n1,c,x,y,A,c\n", "both context and obs1"),
        ("id,context,option_a,option_b,answer\n1,c,x,y,A\n", "no column item_id"),
        ("item_id,obs1,obs3,hyp1,hyp2,answer\n1,c,d,x,y,A\n", "no column obs2"),
        (art_files(1)[0], "--labels"),
    ],
)
def test_faulty_items_are_refused(save, content, cause):
    with pytest.raises(StudyError, match=cause):
        read_items(save(content))


@pytest.mark.parametrize(("labels", "cause"), [("1\n", "1 labels for 2"), ("1\n0\n", "label 2")])
def test_faulty_labels_are_refused(save, labels, cause):
    with pytest.raises(StudyError, match=cause):
        read_items(save(art_files(2)[0]), save(labels, "labels.lst"))


@given(st.lists(st.lists(st.sampled_from([*"12AB", "", "NA", "x y", "-1", "1e9"]), max_size=7)))
def test_any_cells_give_sound_items_or_a_refusal(save, rows):
    with suppress(StudyError):
        for item in read_items(save("\n".join([f"{HEADER},block", *map(",".join, rows)]))):
            assert item.answer in ("A", "B") if item.options else item.answer
            assert item.word_count > len(item.options)


def test_init_downloads_art_and_records_its_hash(publish, cli, tmp_path):
    publish(zipped := archive(*art_files(art.TEST_ITEMS)))
    assert "160 items in 4 blocks, 2 for practice" in cli("init", tmp_path / "study").output
    with Study.open(tmp_path / "study") as study, study.read() as db:
        assert meta.get(db, "source")["sha256"] == hashlib.sha256(zipped).hexdigest()
        assert len(all_items(db)) == art.TEST_ITEMS


@pytest.mark.parametrize(
    ("served", "cause"),
    [
        (None, "404"),
        (b"<html>Sign in to the network</html>", "not a zip file"),
        (archive("{}"), "no item named 'anli/test-labels.lst'"),
        (archive(*art_files(200)), "200 items, not 3,059"),
        (archive(" " * 200_000, ""), "unpacks to over"),
        (b"0" * 200_000, "it is over"),
    ],
    ids=["absent", "a web page", "no labels", "too few", "unpacks too large", "too large"],
)
def test_a_bad_download_makes_no_study(publish, cli, tmp_path, monkeypatch, served, cause):
    monkeypatch.setattr(art, "MAX_BYTES", 100_000)
    if served:
        publish(served)
    line = cli("init", tmp_path / "study", fails=True).output.splitlines()[-1]
    assert cause in line
    assert "--items" in line
    assert not (tmp_path / "study").exists()


def test_several_options_may_be_right(save):
    header = "item_id,context,option_a,option_b,option_c,answer\n"
    items = read_items(save(header + "1,Even?,2,3,4,c | A\n2,Odd?,2,3,,B\n"))
    assert [item.answer for item in items] == ["A|C", "B"]
    with pytest.raises(StudyError, match=r"row 2: .* the item has fewer options"):
        read_items(save(header + "1,Even?,2,3,,A|C\n"))


def test_preformatted_lines_are_kept_as_typed(save):
    grid = "```\n 0  1\n\n 1  0\n```"
    content = f'item_id,context,option_a,option_b,answer\n1,"A  grid:\n{grid}\nNext?","{grid}",b,A'
    (item,) = read_items(save(content.replace("\n", "\r\n")))
    assert (item.context, item.options) == (("A grid:", grid, "Next?"), (grid, "b"))
