"""The statistical part of the methods. A test is named only where a table holds its result."""

from importlib.metadata import version

import numpy as np

from thinkcost.analysis.dataset import LENGTH_WORDS
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.methods import ROBUST
from thinkcost.analysis.phrasing import listed, whole
from thinkcost.analysis.stats import ALPHA
from thinkcost.analysis.stats.resampling import DRAWS, STABLE_STEP, STABLE_WIDTH
from thinkcost.analysis.tables.sensitivity import CHECKS

# By the table that shows that it was done.
DONE = {
    "ceiling": "The noise ceiling is the share of the variance in items' times, given the same "
    "covariates, that their sampling error does not account for.",
    "comparisons": "Alignments were compared by Williams's test, with Zou's interval and Holm's "
    "adjustment within each kind of comparison.",
    "mixed": "We also regressed single trials' log response time on log tokens and the same "
    "covariates, by REML, with random intercepts for {effects}.",
    "surface": "As a baseline we further held constant the form of the text: its characters, "
    "words, mean word length and any options' overlap with each other and with the context.",
    "group_differences": "Differences by {by} were tested by a chi-square test on Fisher's z.",
    "across_groups": "Across these groups we correlated all items, with each group weighted "
    "equally and nothing held constant.",
    "wording_summary": "The reliability of one token count is the mean partial correlation between "
    "wordings.",
    "tokens_needed": "The smallest budget from which on an item stayed correct was related to its "
    "response time by a partial rank correlation.",
    "errors": "A model's answer is its most frequent one over its runs, and a tie is none. We "
    "correlated its being right with participants' accuracy on the item.",
    "consensus": "The consensus is the share of models that are right, which we correlated "
    "with participants' accuracy given length.",
    "within_items": "Wrong and right answers to the same item were compared with item fixed "
    "effects and errors clustered by item.",
    "effort": "For reasoning effort, items were cut into thirds by participants' accuracy.",
    "model_size": "Model size was related to alignment by Spearman's correlation, with a "
    "permutation test.",
    "converged": f"Runs count as enough once the central 95% of {whole(DRAWS)} resamples of whole "
    f"runs spans under {STABLE_WIDTH} and their mean moves under {STABLE_STEP}.",
}


def paragraphs(evidence: Evidence) -> list[list[str]]:
    data = evidence.data
    made = f"The analysis was made with thinkcost {version('thinkcost')}."
    if not (evidence.headline or evidence.rows("groups")):
        return [[made]]

    def robust(table: str) -> bool:
        return any(vars(row).get("method", "robust") == "robust" for row in evidence.rows(table))

    repeated = bool(np.bincount(data.rts.person).max() > 1)
    fill = {"by": data.by, "effects": "participants and items" if repeated else "items"}
    done = [text.format(**fill) for table, text in DONE.items() if robust(table)]
    if any(map(evidence.rows, ("effort_test", "thinking", "budgets"))):
        done.append("Accuracy under two conditions was compared by an exact McNemar test.")
    if checks := {row.check for row in evidence.rows("sensitivity", method="robust")}:
        names = listed([f"“{name}”" for check, name in CHECKS.items() if check in checks])
        done.append(f"Alignment was recomputed under the choices {names}.")
    tests = f"All tests are two-sided, at α = {ALPHA}."
    return [[*_alignment(evidence, repeated), _papers_method(evidence), tests], [*done, made]]


def _alignment(evidence: Evidence, repeated: bool) -> list[str]:
    data = evidence.data
    if data.combined:
        human = "its log response time, net of participants' speed where that is known"
    elif data.means_only:
        human = "the log of its mean response time"
    elif repeated:
        human = (
            "its fixed effect in a model of log response time with a random intercept for each "
            "participant, fitted by REML"
        )
    else:
        human = "the mean of its log response times"
    logs = (*LENGTH_WORDS.values(), "answer length")
    held = listed(["log " * (name in logs) + name for name in data.held_constant(ROBUST)])
    given = f"after regressing both on {held}" if held else "with no covariate"
    sentences = [
        f"Participants' measure for an item is {human}. Alignment is its Pearson correlation with "
        "a model's log thinking tokens, "
        + ("within each study and given its covariates" if data.combined else given)
        + ", with a Fisher interval"
        + (" and Holm's adjustment over the models." if len(data.headline) > 1 else ".")
    ]
    if data.combined:
        return sentences
    by_words = [
        evidence.label(*a.key) for a in data.conditions if a.length_covariate.name == "word_count"
    ]
    if 0 < len(by_words) < len(data.conditions):
        sentences.append(f"Word count stands in for prompt length for {listed(by_words)}.")
    if (lacking := evidence.row("counts", level="items", outcome="no_covariate")) and lacking.n:
        sentences.append(f"Items that lack a covariate ({whole(lacking.n)}) were left out.")
    if data.ensemble and evidence.row("alignment", model=data.ensemble.key.model):
        members = listed([evidence.label(arm.model) for arm in data.in_ensemble])
        whose = "all models" if len(data.in_ensemble) == len(data.headline) else members
        sentences.append(f"The ensemble is an item's mean of the log tokens of {whose}.")
    if evidence.rows("groups"):
        sentences.append(f"We also grouped the items by {data.by}, and analysed each group alone.")
    return sentences


def _papers_method(evidence: Evidence) -> str:
    studies = evidence.data.groups.values() if evidence.data.combined else [evidence.data]
    differences = {
        "the log of mean response time": True,
        "no block covariate": any("block" in one.held_constant(ROBUST) for one in studies),
        "Fisher's z between models": evidence.rows("comparisons", method="paper", kind="models"),
        "a split-half ceiling without covariates": evidence.rows("ceiling", method="paper"),
        "runs drawn without replacement": evidence.rows("convergence", method="paper"),
    }
    used = listed([words for words, applies in differences.items() if applies])
    return f"Beside this robust method we give the paper's, which uses {used}."
