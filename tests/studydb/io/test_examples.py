import re
from collections import Counter
from itertools import combinations, product

from studydb import frames
from studydb.design.blocks import open_blocks
from studydb.io.items.examples import arithmetic, syllogisms
from studydb.study import Study
from tests.support.participant import Player, right_side
from tests.support.server import serving
from tests.support.studies import configure

# Barbara, Celarent, Darii, Ferio; Cesare, Camestres, Festino, Baroco; Disamis, Datisi, Bocardo,
# Ferison; Calemes, Dimatis, Fresison.
TEXTBOOK = "AAA1 EAE1 AII1 EIO1 EAE2 AEE2 EIO2 AOO2 IAI3 AII3 OAO3 EIO3 AEE4 IAI4 EIO4"


def test_the_valid_forms_are_the_textbooks():
    valid = [form for form in syllogisms.FORMS if form.is_valid(empty_groups=True)]
    assert {f"{form.moods}{form.figure}" for form in valid} == set(TEXTBOOK.split())
    assert sum(form.is_valid(empty_groups=False) for form in syllogisms.FORMS) == 24


def test_each_key_follows_from_the_items_own_words():
    """Another proof: every way to put three people into the three groups."""
    groups = [set(chosen) for size in range(4) for chosen in combinations(range(3), size)]
    meanings = {
        ("All", None): lambda a, b: a <= b,
        ("No", None): lambda a, b: not a & b,
        ("Some", None): lambda a, b: a & b,
        ("Some", "not "): lambda a, b: a - b,
    }
    for item in syllogisms.items():
        lines = [re.fullmatch(r"(\w+) (.+) are (not )?(.+)\.", line) for line in item.context]
        terms = list({term for line in lines for term in (line[2], line[4])})
        counterexamples = []
        for members in product(groups, repeat=3):
            of = dict(zip(terms, members, strict=True))
            major, minor, end = (meanings[s[1], s[3]](of[s[2]], of[s[4]]) for s in lines)
            if major and minor and not end:
                counterexamples.append(members)
        if item.answer == "A":
            assert not counterexamples
        else:
            assert any(all(members) for members in counterexamples)  # with no group empty


def test_the_conclusions_form_is_no_cue():
    items = syllogisms.items()
    valid, invalid = (Counter(i.item_id[2] for i in items if i.answer == key) for key in "AB")
    assert valid == invalid
    assert len({item.item_id for item in items}) == len({item.context for item in items}) == 240


def test_the_example_runs_from_browser_to_report(cli, page, tmp_path):
    folder = tmp_path / "syllogisms"
    cli("init", folder, "--example=syllogisms", "--blocks=1", "--block-size=6", "--practice=1")
    (folder / "consent.md").write_text("Take part?")
    with Study.open(folder) as study:
        configure(
            study, task={"keys": ["f", "j"]}, exclusions={"min_ms_per_word": 0, "min_rt_ms": 0}
        )
        open_blocks(study, [1])
        with serving(folder) as server:
            player = Player(page, server.url, keys="fj", comprehension=3)
            assert player.take_part(side=lambda trial: right_side(study, trial))
        trials = frames.load(study).trials
    first = player.seen[0]
    assert [line["label"].lower().strip(":") for line in first["context"]] == [
        "premise 1",
        "premise 2",
        "conclusion",
    ]
    assert {first["left"], first["right"]} == {"Valid", "Invalid"}
    assert trials["correct"].tolist() == [True] * 6
    cli("-C", folder, "analyze")
    assert trials["item_id"][0] in (folder / "report" / "tables" / "items.csv").read_text()


def test_every_sum_is_right_by_its_own_words():
    small = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
    worth = {word: n for n, word in enumerate(small.split())}
    worth |= {"fifteen": 15, "sixteen": 16, "seventeen": 17, "eighteen": 18, "nineteen": 19}
    worth |= {"twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "seventy": 70}
    worth |= {"eighty": 80, "ninety": 90}
    sums = arithmetic.items()
    for item in sums:
        text = item.context[0].removeprefix("What is ").removesuffix("?")
        parts = re.findall(r"(\w+)( hundred)?", re.sub(r" (plus|and)\b", "", text))
        total = sum((worth.get(word) or int(word)) * (100 if more else 1) for word, more in parts)
        assert item.answer == str(total)
        assert item.attributes["form"] == ("digits" if "+" in text else "words")
    assert len({item.context for item in sums}) == 240
    assert sum(item.attributes["form"] == "words" for item in sums) == 120
