"""Works every key out again from the words that a model reads."""

import re
from fractions import Fraction
from itertools import compress, product

import pandas as pd
import pytest

from studydb import suite
from studydb.design.formats import LETTERS
from studydb.design.scoring import example_answer, is_correct
from studydb.models.panel import digest
from studydb.suite import data
from studydb.suite.items import NUMBER_WORDS
from tests.support.needs import shared_data


def right_options(item):
    return {item.options[LETTERS.index(letter)] for letter in item.answer.split("|")}


def test_sums():
    for item in data.items("sums"):
        a, _, b, _, shown = item.context[0].split()
        a, b, shown = (int(n) if n.isdigit() else NUMBER_WORDS.index(n) for n in (a, b, shown))
        assert right_options(item) == {str(a + b == shown)}


def test_binary():
    for item in data.items("binary"):
        a, sign, b = item.context[0].split()
        result = int(a, 2) + int(sign + b, 2)
        assert is_correct(f"{result:05b}", item.answer)
        assert not is_correct(f"{result + 1:b}", item.answer)


def test_anagrams():
    for item in data.items("anagrams"):
        for word in item.answer.split("|"):
            assert sorted(word.upper()) == sorted(item.context[0].split())
            assert is_correct(word.upper(), item.answer)


def test_directions():
    def step(direction):
        east = ("east" in direction) - ("west" in direction)
        return complex(east, ("north" in direction) - ("south" in direction))

    def sign(value):
        return (value > 0) - (value < 0)

    for item in data.items("directions"):
        (x, first, y), (y_again, second, z) = (
            re.fullmatch(r"The (\w+) is (\S+) of the (\w+)\.", line).groups()
            for line in item.context[:2]
        )
        assert y == y_again
        assert item.context[2] == f"In which direction from the {x} is the {z}?"
        places = {-(a * step(first) + b * step(second)) for a, b in product((1, 2), repeat=2)}
        possible = {complex(sign(place.real), sign(place.imag)) for place in places} - {0}
        assert set(map(step, right_options(item))) == possible


def test_syllogisms():
    def holds(sentence, world):
        quantifier, subject, negated, predicate = re.fullmatch(
            r"(\w+) (\w+) are (not )?(\w+)\.", sentence
        ).groups()
        inside = [(predicate in kind) != bool(negated) for kind in world if subject in kind]
        return {"All": all(inside), "Some": any(inside), "No": not any(inside)}[quantifier]

    for item in data.items("syllogisms"):
        groups = set(re.findall(r"\w+s\b", " ".join(item.context)))
        assert len(groups) == 3
        kinds = [set(compress(groups, has)) for has in product((0, 1), repeat=3) if any(has)]
        worlds = [list(compress(kinds, there)) for there in product((0, 1), repeat=7)]
        worlds = [
            world
            for world in worlds
            if set().union(*world) == groups and all(holds(line, world) for line in item.context)
        ]
        follow = {option for option in item.options[:8] if all(holds(option, w) for w in worlds)}
        assert right_options(item) == (follow or {"Nothing follows."})


def test_game_of_24():
    def work_out(tokens):
        def term():
            if (token := tokens.pop(0)) != "(":
                return Fraction(token)
            value = work_out(tokens)
            tokens.pop(0)
            return value

        a, sign, b = term(), tokens.pop(0), term()
        return a / b if sign == "/" else {"+": a + b, "-": a - b, "*": a * b}[sign]

    for item in data.items("game-of-24"):
        solution = example_answer(item.answer)
        assert sorted(re.findall(r"\d+", solution)) == sorted(item.context[0].split())
        assert work_out(re.findall(r"\d+|\S", solution)) == 24
        assert is_correct(solution, item.answer)


def test_the_protocol_changes_only_with_its_version():
    words = [
        (
            (data.folder(task) / "instructions.md").read_text(encoding="utf-8"),
            data.settings(task)["exclusions"],
            [(item.item_id, item.lines, item.answer) for item in data.items(task)],
        )
        for task in suite.TASKS
    ]
    assert [len(items) for *_, items in words] == [100, 100, 100, 64, 64, 100]
    protocol = digest([words, suite.RUNS, suite.MAX_TOKENS])[:12]
    assert (suite.VERSION, protocol) == ("1", "98d305d9615c")


@pytest.mark.parametrize("task", suite.TASKS)
def test_the_figures_are_the_sources_own_and_come_with_its_notice(task):
    assert "Permission is hereby granted" in (data.folder(task) / "LICENSE").read_text()
    for name in ("items.csv", "trials.csv"):
        source = pd.read_csv(shared_data(f"suite/{task}/{name}"), dtype=str)
        assert source.equals(pd.read_csv(data.folder(task) / name, dtype=str))
