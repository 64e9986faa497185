"""Over odd studies, no sentence states a verdict or a direction that its tables contradict.

Each claim is checked against the table's own p and sign, and not against its `verdict`.
"""

import random
import re

import numpy as np
import pytest

from tests.analysis.report.support import EXPERIMENTS, evidence_of, robust, said, simulated
from thinkcost.analysis import tables
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.provenance import Provenance
from thinkcost.analysis.report import sentences
from thinkcost.analysis.report.sentences import checks, opening, words
from thinkcost.analysis.selection import combine
from thinkcost.analysis.tables.sensitivity import OTHER_QUESTIONS

NAME = r"sim-[a-z](?: \([a-z][\w-]*\))?"
NUMBER = r"−?\d\.\d\d\d?"
HALF_A_DIGIT = 0.0051
ODDITIES = (
    *("none", "no greedy", "truncated", "slow", "sparse"),
    *("no ids", "unparsed", "contrary", "a slow group", "a reversed group"),
)
STUDIES = 30
# The studies must between them give each of these, or a check might never have run.
PHRASES = {
    "headline": ["thought longer", "thought less", "The data do not show", "No verdict"],
    "opening": [
        *("significant within", "negative within", "in any of", "with a verdict"),
        *("fragile", "held under every", "fell in", "did not change"),
    ],
    "groups": ["For sim", "In old", "significantly negative", "not significant", "no verdict"],
    "group_differences": ["groups differed", "did not differ"],
    "wordings": ["changed significantly for", "No wording"],
    "thinking_off": ["fell from r", "rose from r", "did not change", "no verdict"],
    "budgets": ["fell", "did not change", "both answered", "were slower on", "was lower with"],
    "conditions": ["was higher", "was lower", "did not differ"],
    "errors": ["less accurate", "more accurate", "no significant link"],
    "consensus": ["the same items", "no significant link"],
    "within_items": ["took", "did not differ"],
    "mixed": ["stayed the same"],
    "surface": ["verdict changed"],
    "pairs": ["aligned more than", "not differ"],
    "effort": ["the accuracy of", "the alignment of"],
}


def odd_study(seed):
    pick, rng = random.Random(seed).choice, np.random.default_rng(seed)
    alignments = [pick([-0.7, -0.25, 0, 0.25, 0.4, 0.8]) for _ in range(pick([1, 1, 2, 3, 5]))]
    size, runs, people = pick([6, 25, 70, 70]), pick([(), (3,)]), pick([1, 3, 12, 12])
    experiments = pick([{}, *[EXPERIMENTS | {"effect": e} for e in (True, True, False)]])
    oddity, by = ODDITIES[seed % len(ODDITIES)], pick([None, "source", "source"])
    if oddity.endswith("group"):
        size, people, by = 90, 12, "source"
    trials, samples, items = simulated(alignments, size, runs, people, seed, **experiments)
    some = (samples["model"] == "sim-a") & (rng.random(len(samples)) < 0.4)
    old = trials["item_id"].isin(items["item_id"][items["source"] == "old"])
    match oddity:
        case "no greedy":
            samples = samples[(samples["model"] != "sim-a") | (samples["condition"] != "greedy")]
        case "truncated":
            samples.loc[some, ["status", "choice"]] = "truncated", ""
        case "unparsed":
            samples.loc[some, ["status", "choice"]] = "unparsed", ""
        case "slow":
            trials["rt_ms"] *= 9
        case "sparse":
            trials = trials.sample(frac=0.3, random_state=seed)
        case "no ids":
            trials = trials.drop(columns=["participant_id", "choice"])
        case "contrary":
            trials["choice"] = trials["choice"].map({"A": "B", "B": "A"})
            trials["rt_ms"] *= np.where(trials["choice"] == "B", 0.7, 1)
        case "a reversed group":
            trials.loc[old, "rt_ms"] = 1e8 / trials["rt_ms"]
        case "a slow group":
            trials = trials.drop(columns="participant_id")
            trials.loc[old & (rng.random(len(trials)) < 0.5 + seed / 60), "rt_ms"] *= 100
    return evidence_of(trials, samples, items, by=by)


@pytest.fixture(scope="module")
def _every_name():
    """So that each claim can be traced to its row."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(words, "MOST_NAMES", 30)
        yield


@pytest.fixture(scope="module")
def studies(_every_name):
    return [(evidence, said(evidence)) for evidence in map(odd_study, range(STUDIES))]


def number(text):
    return pytest.approx(float(text.replace("−", "-")), abs=HALF_A_DIGIT)


def split(text):
    return re.split(r"(?<=\.) (?=[A-Z])|(?<=\.) (?=sim-)", text.replace("†", ""))


def signs(rows, column="r", p="p_holm", verdict="verdict"):
    """1, -1 or 0 for each row that has a verdict."""
    rows = rows[(rows[verdict] != "withheld") & rows[p].notna()]
    return np.sign(rows[column]) * (rows[p] < 0.05)


def claims(lines, rows, column="r", name=NAME):
    """The sign under which each name stands, having checked the figures beside it."""
    found = {}
    for line in lines:
        named = re.findall(rf"({name})(?: \((?:\w+ = )?|, with r = )({NUMBER})", line)
        if not named:
            continue
        own = rows.loc[[one for one, _ in named]]
        assert list(own[column]) == [number(value) for _, value in named]
        sign = -1 if re.search("negative|quicker|more accurate", line) else 1
        if re.search("not significant|no significant", line):
            sign = 0
            ends = {way: float(end.replace("−", "-")) for way, end in ruled_out(line)}
            assert own["ci_high"].max() <= ends.get("above", 0) + HALF_A_DIGIT
            assert own["ci_low"].min() >= ends.get("below", 0) - HALF_A_DIGIT
            clears_zero = (own["ci_low"] * own["ci_high"] > 0).any()
            assert clears_zero == bool(re.search("allowed for|by enough", line))
        found |= dict.fromkeys(own.index, sign)
    return found


def ruled_out(line):
    return re.findall(rf"(above|below) ({NUMBER})", line)


def comparisons(evidence, *kinds):
    """By the name of b."""
    rows = evidence.tables["comparisons"].query("method == 'robust' and kind in @kinds")
    return rows.set_index(rows["model_b"] + " (" + rows["condition_b"] + ")")


def direction(line):
    return None if "no verdict" in line else ("rose" in line) - ("fell" in line)


def test_the_studies_are_odd_enough(studies):
    told = {part: " ".join(text[part] for _, text in studies) for part in PHRASES}
    assert [(part, s) for part, some in PHRASES.items() for s in some if s not in told[part]] == []
    for _, text in studies:
        assert not re.search(r"\bnan\b|\bNone\b|–|\{|\}", " ".join(text.values()))


def test_the_first_screen(studies):
    for evidence, text in studies:
        plotted = robust(evidence, "alignment").query("headline")
        judged, headline = signs(plotted), text["headline"].replace("†", "")
        lines = [" ".join(line.replace("†", "").split()) for line in opening.opening(evidence)]
        assert claims((s for s in lines if s.startswith("Alignment was")), plotted) == dict(judged)
        assert all(name in text["opening"] for name in plotted.index)

        longer, less = (judged.index[judged == way] for way in (1, -1))
        if not judged.any():
            start = "No verdict" if len(plotted) else "Alignment cannot"
            assert headline.startswith("The data do not show" if len(judged) else start)
        else:
            who, way = re.match(r"(.*?) thought (longer|less)", headline).groups()
            meant = longer if way == "longer" else less
            assert (way == "longer") == bool(len(longer))
            assert ("thought less" in headline) == bool(len(less))
            counts = [f"{len(meant)} of {len(plotted)} ", f"All {len(meant)} "]
            counts += ["Both "] if len(meant) == 2 else []
            assert set(re.findall(NAME, who)) == set(meant) or who.startswith(tuple(counts))

        if cap := re.search(rf"ceiling on r was ({NUMBER}) \[[^]]*\](\.|, so)", text["opening"]):
            assert plotted["r"].abs().max() <= float(cap[1]) + HALF_A_DIGIT
        if share := re.search(rf"so ({NAME})†? explained (\d+)%", text["opening"]):
            assert share[1] in longer
            assert int(share[2]) == round(100 * plotted["share"][share[1]]) <= 100


def test_the_checks_and_the_pairs(studies):
    for evidence, text in studies:
        plotted = robust(evidence, "alignment").query("headline")
        judged, lost = signs(plotted), set()
        for table, column in (("mixed", "slope"), ("surface", "r")):
            found = signs(robust(evidence, table).filter(judged.index, axis=0), column)
            changed = {name for name, sign in found.items() if sign != judged[name]}
            assert set(re.findall(NAME, text[table])) == changed
            assert ("stayed the same" in text[table]) == bool(len(found) and not changed)
            lost |= changed

        others = robust(evidence, "sensitivity")
        others = signs(others[~others["check"].isin(OTHER_QUESTIONS)])
        lost |= {name for name, sign in others.items() if sign != judged.get(name)}
        fragile = lost.intersection(judged.index[judged != 0])
        told = " ".join(line for line in checks.fragility(evidence) if "fragile" in line)
        assert set(re.findall(NAME, told)) == fragile

        pairs = comparisons(evidence, "models").set_index(["model_a", "model_b"])
        differ = {pair[:: int(sign)] for pair, sign in signs(pairs, "difference").items() if sign}
        beats = re.findall(rf"({NAME}) aligned more than (.*?)\.", text["pairs"])
        assert {(high, low) for high, lows in beats for low in re.findall(NAME, lows)} <= differ
        assert bool(beats) == bool(differ)


def test_groups(studies):
    for evidence, text in studies:
        groups = robust(evidence, "groups").query("headline")
        for line in sentences.answers(evidence)["groups"]:
            line = " ".join(line.replace("†", "").split())
            if start := re.match(r"In (\w+), alignment", line):
                rows, name = groups[groups["group"] == start[1]], NAME
            elif start := re.match(rf"For ({NAME}), alignment", line):
                rows, name = groups.loc[[start[1]]].set_index("group"), "old|fresh|other"
            else:
                continue
            assert claims(split(line), rows, name=name) == dict(signs(rows))
            withheld = re.findall(name, line.partition("gets no verdict")[2])
            assert set(withheld) == set(rows.index[rows["verdict"] == "withheld"])

        if brief := re.search(r"By source, (.*) of the (\d) group", text["opening"]):
            found = signs(groups.set_index("group"))
            counts = dict(re.findall(r"(significant|negative) within (\d)", brief[1]))
            assert int(counts.get("significant", 0)) == found.index[found > 0].nunique()
            assert int(counts.get("negative", 0)) == found.index[found < 0].nunique()
            assert int(brief[2]) == found.index.nunique()

        tests = robust(evidence, "group_differences")
        for line in filter(None, split(text["group_differences"])):
            own = tests.loc[re.findall(NAME, line)]
            assert not own["withheld"].any()
            assert set(own["p_holm"] >= 0.05) == {"did not differ" in line}
            if ends := re.search(r"r was \S+ in (\w+) and \S+ in (\w+)", line):
                r = groups.loc[own.index].set_index("group")["r"]
                assert ends.groups() == (r.idxmax(), r.idxmin())


def test_studies_side_by_side(studies):
    for start in range(0, STUDIES // 2, 3):
        data = combine({f"s{n}": studies[start + n][0].data for n in range(3)})
        evidence = Evidence(data, tables.compute(data), Provenance())
        rows = robust(evidence, "groups")
        found = signs(rows[rows.index.isin(rows.index[rows["headline"]])].set_index("group"))
        n, total = found.index[found > 0].nunique(), found.index.nunique()
        starts = f"In {n} of {total} ", f"In all {n} ", "In both ", "In the one study"
        start = starts[0 if n < total else 1 if n > 2 else 4 - n] if n else "No "
        assert said(evidence)["headline"].startswith(start)


def test_changes_of_alignment(studies):
    for evidence, text in studies:
        for part, kind in (("thinking_off", "thinking_off"), ("effort", "low_high")):
            rows = comparisons(evidence, kind)
            lines = [line for line in split(text[part]) if "the alignment of" in line]
            judged = signs(rows, "difference")
            assert list(map(direction, lines)) == list(-judged)
            for line, name in zip(lines, judged.index, strict=True):
                ends = re.search(rf"from r = ({NUMBER}) to ({NUMBER})", line).groups()
                assert list(rows.loc[name, ["r_a", "r_b"]]) == list(map(number, ends))

        told = {
            name: ("was lower" in line) - ("was higher" in line)
            for line in split(text["conditions"])
            if "main condition" in line
            for name in re.findall(NAME, line)
        }
        assert told == dict(signs(comparisons(evidence, "sampled", "effort"), "difference"))

        if text["wordings"].startswith("Over"):
            changed = signs(comparisons(evidence, "wording"), "difference")
            line = split(text["wordings"].partition("changed significantly for")[2])[0]
            assert set(re.findall(NAME, line)) == set(changed.index[changed != 0])


def test_changes_of_accuracy(studies):
    for evidence, text in studies:
        budgets = robust(evidence, "budgets").query("n_paired > 0")
        budgets = budgets.assign(p=budgets["change_p_holm"], verdict=budgets["change_verdict"])
        thinking = evidence.tables["thinking"].assign(p=lambda rows: rows["p_holm"])
        for part, rows, ends in (
            ("thinking_off", thinking, "accuracy_on accuracy_off"),
            ("effort", evidence.tables["effort_test"], "low_effort_accuracy high_effort_accuracy"),
            ("budgets", budgets, "paired_accuracy_without paired_accuracy_with"),
        ):
            lines = [line for line in split(text[part]) if "the accuracy of" in line]
            assert len(lines) == len(rows) or not text[part]
            for line, (label, row) in zip(lines, rows.iterrows(), strict=False):
                assert direction(line) == signs(rows, "change", "p").get(label)
                assert "(p " not in line or " ".join(words.p(row["p"]).split()) in line
                before, after = map(int, re.search(r"from (\d+)% to (\d+)%", line).groups())
                assert list(100 * row[ends.split()]) == pytest.approx([before, after], abs=0.51)
                assert after - before == pytest.approx(100 * row["change"], abs=1.01)
                if most := re.search(r"more than (\d+) point", line):
                    assert 100 * max(row["change_high"], -row["change_low"]) < int(most[1]) + 0.51


def test_budgets(studies):
    for evidence, text in studies:
        if not text["budgets"]:
            continue
        rows = robust(evidence, "budgets").set_index("budget")
        told = {
            int(budget.replace(",", "")): ("was higher" in line) - ("was lower" in line)
            for line in split(text["budgets"])
            if line.startswith("Its alignment")
            for budget in re.findall(r"\d[\d,]*\d", line.partition("tokens")[0])
        }
        assert told == dict(signs(rows, "r_change", "r_change_p_holm", "r_change_verdict"))
        told = [
            0 if line.startswith("The data") else -1 if "quicker" in line else 1
            for line in split(text["budgets"])
            if "needed more tokens" in line
        ]
        assert told == list(signs(evidence.tables["tokens_needed"].query("method == 'robust'")))


def test_errors(studies):
    for evidence, text in studies:
        rows = robust(evidence, "errors").rename(
            columns=lambda name: name.replace("point_biserial_", "ci_")
        )
        rows = rows[
            rows.index.isin([evidence.label(*a.key).strip("†") for a in evidence.data.headline])
        ]
        named = claims(split(text["errors"]), rows, "point_biserial")
        assert named == dict(signs(rows, "point_biserial"))
        gaps = rows["human_when_right"] - rows["human_when_wrong"]
        assert all(sign * gaps[name] > 0 for name, sign in named.items() if sign)

        words = {0: "no significant link", 1: "to fail on the same", -1: "to fail on different"}
        found = signs(evidence.tables["consensus"], p="p")
        told = [words[sign] in text["consensus"] for sign in found]
        assert told == ([True] if text["consensus"] else [])
        words = {0: "did not differ", 1: "% longer", -1: "% less time"}
        found = signs(evidence.tables["within_items"].query("model == 'people'"), "slope", "p")
        told = [words[sign] in text["within_items"] for sign in found]
        assert told == ([True] if text["within_items"] else [])
