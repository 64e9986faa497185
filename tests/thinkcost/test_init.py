from collections import Counter
from statistics import mean

import pytest

from studydb.design.items import all_items, main_items
from studydb.design.wording import prompt
from studydb.study import Study
from tests.support.needs import shared_data


def test_art_gives_the_paper_s_design(cli, tmp_path):
    art = shared_data("art")
    cli("init", tmp_path, "--items", art / "test.jsonl", "--labels", art / "test-labels.lst")
    with Study.open(tmp_path) as study, study.read() as db:
        everything = all_items(db)
    assert study.wording.option_label == "Hypothesis"
    drawn = [item for item in everything if item.block is not None]
    assert len(everything) == 3059
    keys = Counter((item.block, item.answer) for item in drawn)
    assert keys == {(block, key): 20 if block else 1 for block in range(5) for key in "AB"}
    assert len({item.context[0] for item in drawn}) == 162
    assert all(abs(len(i.options[0].split()) - len(i.options[1].split())) <= 1 for i in drawn)
    lengths = [mean(item.word_count for item in drawn if item.block == n) for n in (1, 2, 3, 4)]
    assert max(lengths) - min(lengths) < 0.5


def test_the_bundled_items_make_one_block(cli, tmp_path):
    made = cli("init", tmp_path / "study", "--example", "abduction").output
    assert "40 items in 1 block, 2 for practice and 0 unused" in made


def test_items_of_another_form_get_plain_wording(cli, tmp_path):
    file = tmp_path / "items.csv"
    header = "item_id,block,context,option_a,option_b,answer"
    file.write_text(f'{header}\n1,1,"Take 7.\nIs 7 prime?",Yes,No,A\n')
    cli("init", tmp_path, "--items", file)
    with Study.open(tmp_path) as study, study.read() as db:
        text = prompt(study.wording, main_items(db)[0], rotation=1)
    assert "Is 7 prime?\n\nOption A: No\nOption B: Yes\n\n" in text
    assert "hypothesis" not in text.lower()


def test_too_few_items_leave_no_folder(cli, tmp_path):
    result = cli("init", tmp_path / "study", "--example", "abduction", "--blocks", 2, fails=True)
    assert "need 82 items, but only 42" in result.output
    assert not (tmp_path / "study").exists()


def test_a_study_is_never_overwritten(cli, study):
    secret = (study.folder / ".env").read_text()
    assert "already holds" in cli("init", study.folder, "--example", "abduction", fails=True).output
    assert (study.folder / ".env").read_text() == secret


@pytest.mark.parametrize(
    ("columns", "cells", "keys", "closing"),
    [
        (",option_a,option_b,option_c", "B,Yes,No,Maybe", "123", '"Answer: B" or "Answer: C".'),
        ("", "yes|y", "qp", "your answer alone."),
    ],
)
def test_the_wording_fits_the_format(cli, tmp_path, columns, cells, keys, closing):
    file = tmp_path / "items.csv"
    file.write_text(f"item_id,block,obs1,obs2,answer{columns}\n1,1,Take 7.,Is it prime?,{cells}\n")
    cli("init", tmp_path, "--items", file)
    with Study.open(tmp_path) as study, study.read() as db:
        text = prompt(study.wording, main_items(db)[0])
    assert study.settings.task.keys == tuple(keys)
    assert text.endswith(closing)
    assert ("three options" in text) == bool(columns)
    assert "two" not in text + study.consent


def test_items_with_no_text_are_used_as_they_are(cli, tmp_path):
    (file := tmp_path / "items.csv").write_text("item_id,task\na,sums\nb,logic\n")
    said = cli("init", tmp_path, "--items", file).output
    assert "2 items in 1 block" in said
    assert "Attributes: task (2 categories)." in said
