"""A study as tidy pandas frames. Each row's `excluded` is its reason, or "" where it is kept."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection, Select, select

from studydb.db import meta
from studydb.db import tables as t
from studydb.design.formats import LETTERS
from studydb.design.items import IS_CURRENT, PRACTICE
from studydb.design.scoring import is_correct
from studydb.models.status import FINISHED
from studydb.participants.exclusions import (
    Judged,
    TrialInputs,
    exclusion_reason,
    has_returned,
)
from studydb.participants.record import HAS_DATA, Kind
from studydb.phrases import as_text
from studydb.settings.design import Rules
from studydb.settings.models import GREEDY
from studydb.study import Study

CONDITION_COLUMNS = [
    "temperature",
    "effort",
    "max_tokens",
    "instructions",
    "thinking",
    "thinking_budget",
    "parameters",
]
MEASURE_COLUMNS = ["model", "version", "item_id", "measure", "value"]
FORWARD = "forward_"  # stands before a measure's name where it is a column of samples


@dataclass(frozen=True)
class Frames:
    """All that an analysis reads. docs/import.md and an export's codebook describe the columns."""

    # item_id, block, version, context (lines joined by newlines), option_a, option_b (and more
    # where an item has them), answer, word_count (NaN if unknown)
    items: pd.DataFrame
    # participant_id, kind, status, block, planned, returned, set_aside, flags (a list),
    # duration_s, trials (main ones answered), excluded
    participants: pd.DataFrame
    # participant_id, item_id, item_version, old_version (the item was corrected since), block,
    # word_count, the columns of the `trials` table, excluded
    trials: pd.DataFrame
    # sample_id, model, condition, version (its hash), item_id, run, rotation, swapped, correct,
    # prompt_tokens, thinking_tokens, count_source, provider, address, cost, choice (or ""),
    # status, excluded (why its tokens don't count)
    samples: pd.DataFrame
    # model, condition, version, source, spec (a dict), created_at, main (condition of its model)
    versions: pd.DataFrame
    simulated: bool
    attributes: tuple[str, ...] = ()  # the columns of `items` that its file added
    # Likewise for the other frames. Each such column holds floats or text, and NaN where missing.
    participant_attributes: tuple[str, ...] = ()
    trial_attributes: tuple[str, ...] = ()
    sample_attributes: tuple[str, ...] = ()  # always numbers
    # `MEASURE_COLUMNS`, from one forward pass. `version` is that of the model's main condition.
    measures: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=MEASURE_COLUMNS))


def load(study: Study, rules: Rules | None = None, *, everything: bool = False) -> Frames:
    """Read one snapshot, in an order that doesn't depend on the database.

    `everything` adds what no analysis uses: the pool, practice, attention trials and pilots.
    Previews, and samples of an item's older versions, are never included.
    """
    rules = rules or study.settings.exclusions
    with study.read() as db:
        people, trials = _people_and_trials(db, rules, everything)
        items, item_attributes = _items(db, everything)
        people, participant_attributes = spread_attributes(people)
        trials, trial_attributes = spread_attributes(trials)
        samples, sample_attributes = spread_attributes(_samples(db))
        return Frames(
            items=items,
            participants=people,
            trials=trials,
            samples=samples,
            versions=_versions(db, study),
            simulated=meta.is_simulated(db),
            attributes=item_attributes,
            participant_attributes=participant_attributes,
            trial_attributes=trial_attributes,
            sample_attributes=sample_attributes,
            measures=_measures(db),
        )


def load_items(study: Study) -> pd.DataFrame:
    """Read `load(study).items` alone."""
    with study.read() as db:
        return _items(db, everything=False)[0]


def load_participants(study: Study) -> pd.DataFrame:
    with study.read() as db:
        people, _ = _people_and_trials(db, study.settings.exclusions, everything=False)
    return spread_attributes(people)[0]


def load_trials(study: Study) -> pd.DataFrame:
    """Read the trials, with their participants' kind, flags and attributes, and any `simulated`."""
    with study.read() as db:
        people, trials = _people_and_trials(db, study.settings.exclusions, everything=False)
        is_simulated = meta.is_simulated(db)
    trials, _ = spread_attributes(trials)
    theirs = people[["participant_id", "kind", "attributes"]]
    theirs = theirs.assign(flags=people["flags"].map(";".join))
    trials, _ = spread_attributes(trials.merge(theirs, "left", on="participant_id"))
    return trials.assign(simulated=True) if is_simulated else trials


def load_samples(study: Study) -> pd.DataFrame:
    """Read the samples, with their conditions' `CONDITION_COLUMNS` and any measures."""
    with study.read() as db:
        samples, versions, measures = _samples(db), _versions(db, study), _measures(db)
    conditions = pd.DataFrame(versions["spec"].tolist(), columns=CONDITION_COLUMNS)
    conditions = versions[["model", "condition", "version", "main"]].join(conditions)
    return spread_attributes(with_measures(samples.merge(conditions, "left"), measures))[0]


def with_measures(samples: pd.DataFrame, measures: pd.DataFrame) -> pd.DataFrame:
    """Give the rows of a measure's version a column for it, such as forward_surprisal."""
    if measures.empty:
        return samples
    key = MEASURE_COLUMNS[:3]
    wide = measures.pivot_table("value", key, "measure").add_prefix(FORWARD)
    return samples.join(wide, on=key)


def measures_in(samples: pd.DataFrame) -> pd.DataFrame:
    """Take back the measures that `with_measures` added."""
    key, columns = MEASURE_COLUMNS[:3], [name for name in samples if name.startswith(FORWARD)]
    long = samples.drop_duplicates(key)[[*key, *columns]].melt(key, var_name="measure").dropna()
    long["measure"] = [name.removeprefix(FORWARD) for name in long["measure"]]
    return long.sort_values(MEASURE_COLUMNS, ignore_index=True)


def is_main(versions: pd.DataFrame, named: Mapping[str, str]) -> pd.Series:
    """Mark each model's main condition: the one `named`, else one imported as such, else greedy."""
    imported = {v.model: v.condition for v in versions.itertuples() if v.spec.get("main")}
    mains = imported | dict(named)
    return versions["condition"] == [mains.get(model, GREEDY) for model in versions["model"]]


def spread_attributes(rows: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Replace the column `attributes`, which holds dicts, by a column for each, and name those.

    An attribute that has the name of one of our columns gets `own_` before it.
    """
    stated = rows["attributes"].dropna()
    found = pd.DataFrame(stated.tolist(), stated.index)
    found = found.rename(columns=lambda name: f"own_{name}" if name in rows else name)
    for name, column in found.items():
        if pd.api.types.is_numeric_dtype(column):
            found[name] = column.astype("float64")
        else:
            found[name] = column.map(as_text, na_action="ignore").infer_objects()
    return rows.drop(columns="attributes").join(found), tuple(found.columns)


def scores(choices: pd.Series, answers: pd.Series) -> pd.Series:
    """Score each choice. The score is missing where there is no choice or no known answer."""
    pairs = list(zip(choices.tolist(), answers.tolist(), strict=True))
    scored = {pair: is_correct(*pair) if all(pair) else None for pair in set(pairs)}
    return pd.Series([scored[pair] for pair in pairs], choices.index, dtype="boolean")


def read_frame(db: Connection, query: Select[Any], **types: str) -> pd.DataFrame:
    result = db.execute(query)
    columns = [str(name) for name in result.keys()]  # noqa: SIM118
    parts = [
        pd.DataFrame(list(map(tuple, rows)), columns=columns).astype(types)
        for rows in result.partitions(50_000)
    ]
    return pd.concat(parts or [pd.DataFrame(columns=columns).astype(types)], ignore_index=True)


def _items(db: Connection, everything: bool) -> tuple[pd.DataFrame, tuple[str, ...]]:
    query = select(*t.items.c["block", "attributes"], t.item_versions).join(t.item_versions)
    query = query.where(IS_CURRENT)
    if not everything:
        query = query.where(t.items.c.block > PRACTICE)
    items = read_frame(db, query, block="Int64" if everything else "int64", word_count="int64")
    items = items.drop(columns="id").sort_values("item_id", ignore_index=True)
    items["context"] = items["context"].map("\n".join)
    items["word_count"] = items["word_count"].where(items["word_count"] > 0)
    options = items.pop("options").tolist()
    for place, letter in enumerate(LETTERS[: max([2, *map(len, options)])]):
        column = [own[place] if place < len(own) else "" for own in options]
        items.insert(items.columns.get_loc("answer"), f"option_{letter.lower()}", column)
    return spread_attributes(items)


def _people_and_trials(
    db: Connection, rules: Rules, everything: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    wanted = HAS_DATA if everything else HAS_DATA & (t.participants.c.kind != Kind.PILOT)
    trials = read_frame(
        db,
        select(t.trials).join(t.participants).where(wanted),
        participant="int64",
        position="int64",
        item_version="Int64",
        correct="boolean",
        rotation="Int64",
        first_key_ms="float64",
        rt_ms="float64",
        hidden_ms="float64",
        seen_before="bool",
    )
    shown = read_frame(
        db,
        select(
            *t.item_versions.c["id", "item_id", "word_count", "answer"],
            t.item_versions.c.version.label("item_version"),
            (~IS_CURRENT).label("old_version"),
            t.items.c.block,
        ).join(t.items),
        id="Int64",
    ).set_index("id")
    current = shown[shown["old_version"].eq(False)].set_index("item_id")["answer"]
    shown = shown.drop(columns="answer")
    trials = trials.rename(columns={"item_version": "shown"}).join(shown, on="shown")
    trials["marked"] = trials["marked"].fillna("")
    trials["old_version"] = trials["old_version"].eq(True)
    # A corrected key scores people as it does the models, not as it stood when they answered.
    old = trials[trials["old_version"] & (trials["choice"] != "")]
    trials.loc[old.index, "correct"] = scores(old["choice"], old["item_id"].map(current))
    trials["swapped"] = trials["rotation"] > 0

    unread = ("plan", "comment", "free_text")
    columns = [column for column in t.participants.c if column.name not in unread]
    people = _people(db, select(*columns).where(wanted), trials, rules)
    labels = trials["participant"].map(people["participant_id"]).astype("str")
    trials.insert(0, "participant_id", labels)
    trials["excluded"] = trial_reasons(trials, people["excluded"], rules)
    if not everything:
        trials = trials[(trials["phase"] == "main") & (trials["block"] > PRACTICE)]
    whole = "Int64" if everything else "int64"
    trials = trials.drop(columns=["participant", "shown", "marked"]).astype(
        dict.fromkeys(["block", "item_version", "word_count"], whole)
    )
    return (
        people.sort_values("participant_id", ignore_index=True),
        trials.sort_values(["participant_id", "item_id", "position"], ignore_index=True),
    )


def _people(db: Connection, query: Select[Any], trials: pd.DataFrame, rules: Rules) -> pd.DataFrame:
    """Read the participants, indexed by the database's id."""
    stored = {person.id: person for person in db.execute(query)}
    reasons = participant_reasons(trials, stored, rules)
    answered = trials["participant"][trials["phase"] == "main"].value_counts().to_dict()
    people = {}
    for person in stored.values():
        ended = person.started_at and person.finished_at and person.status == "completed"
        people[person.id] = (
            person.label,
            person.kind,
            person.status,
            person.block,
            person.planned,
            has_returned(person),
            person.set_aside or "",
            person.flags,
            (person.finished_at - person.started_at).total_seconds() if ended else np.nan,
            answered.get(person.id, 0),
            "pilot" if person.kind == "pilot" else reasons[person.id],
            person.attributes,
        )
    columns = "participant_id kind status block planned returned set_aside flags duration_s trials"
    frame = pd.DataFrame(
        people.values(), index=list(people), columns=[*columns.split(), "excluded", "attributes"]
    )
    return frame.astype(
        {
            "participant_id": "str",
            "block": "Int64",
            "planned": "Int64",
            "returned": "bool",
            "duration_s": "float64",
        }
    )


def participant_reasons(
    trials: pd.DataFrame, participants: Mapping[Any, Judged], rules: Rules
) -> dict[Any, str]:
    """Give the rule that excludes each participant, or "".

    `trials` has the columns of `TrialInputs`, and a key of `participants` in `participant`.
    """
    rows_of = trials.groupby("participant").indices
    inputs = [trials[name].to_numpy(object, na_value=None) for name in TrialInputs._fields]
    reasons = {}
    for key, participant in participants.items():
        theirs = map(TrialInputs, *(column[rows_of.get(key, [])] for column in inputs))
        reasons[key] = exclusion_reason(participant, list(theirs), rules) or ""
    return reasons


def trial_reasons(trials: pd.DataFrame, verdicts: pd.Series, rules: Rules) -> np.ndarray:
    """Say why each trial is excluded. Its participant's reason, in `verdicts`, comes first."""
    person = trials["participant"].map(verdicts)
    reasons = [
        (trials["phase"] == "practice", "practice"),
        (trials["phase"] == "attention", "attention_trial"),
        (person != "", person),
        (trials["marked"] != "", trials["marked"]),
        (trials["rt_ms"] < rules.min_rt_ms, "anticipation"),
        (trials["rt_ms"] > rules.max_rt_ms, "lapse"),
        ((trials["hidden_ms"] > 0) | trials["seen_before"], "interrupted"),
    ]
    return np.select(
        [applies.to_numpy(bool) for applies, _ in reasons],
        [np.asarray(reason, dtype=object) for _, reason in reasons],
        default="",
    )


def _samples(db: Connection) -> pd.DataFrame:
    query = (
        select(
            t.samples.c.id.label("sample_id"),
            *t.sample_versions.c["model", "condition"],
            t.sample_versions.c.hash.label("version"),
            *t.item_versions.c["item_id", "answer"],
            *t.samples.c["run", "rotation", "prompt_tokens", "thinking_tokens"],
            *t.samples.c["count_source", "provider", "address", "cost"],
            *t.samples.c["choice", "status", "attributes"],
        )
        .select_from(t.samples.join(t.sample_versions).join(t.item_versions).join(t.items))
        .where(IS_CURRENT, t.items.c.block > PRACTICE)
    )
    samples = read_frame(
        db,
        query,
        **dict.fromkeys(("run", "rotation"), "int64"),
        **dict.fromkeys(("prompt_tokens", "thinking_tokens", "cost"), "float64"),
    )
    samples["choice"] = samples["choice"].fillna("")
    samples["swapped"] = samples["rotation"] > 0
    samples["correct"] = scores(samples["choice"], samples.pop("answer"))
    samples["excluded"] = sample_reasons(samples)
    order = ["model", "condition", "item_id", "run", "rotation", "version"]
    return samples.sort_values(order, ignore_index=True)


def sample_reasons(samples: pd.DataFrame) -> np.ndarray:
    """Say why each sample's thinking tokens don't count, or "" where they do.

    Zero is a count where it is known what counted. In a bare column it often stands for unknown.
    """
    tokens = samples["thinking_tokens"]
    is_counted = (tokens > 0) | ((tokens == 0) & (samples["count_source"].fillna("") != ""))
    no_length = np.where(is_counted, "", "no_length")
    return np.where(samples["status"].isin(FINISHED), no_length, samples["status"])


def _measures(db: Connection) -> pd.DataFrame:
    query = (
        select(
            t.sample_versions.c.model,
            t.sample_versions.c.hash.label("version"),
            t.item_versions.c.item_id,
            *t.measures.c["measure", "value"],
        )
        .select_from(t.measures.join(t.sample_versions).join(t.item_versions).join(t.items))
        .where(IS_CURRENT, t.items.c.block > PRACTICE)
    )
    return read_frame(db, query, value="float64").sort_values(MEASURE_COLUMNS, ignore_index=True)


def _versions(db: Connection, study: Study) -> pd.DataFrame:
    versions = read_frame(db, select(t.sample_versions)).rename(columns={"hash": "version"})
    mains = {name: model.main for name, model in study.settings.models.items()}
    versions["main"] = is_main(versions, mains)
    return versions.sort_values(["model", "condition", "id"], ignore_index=True).drop(columns="id")
