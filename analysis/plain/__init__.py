"""From plain DataFrames to a dataset, with no study. Rows mean what they would in an import."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import ValidationError

from studydb.design.formats import LETTERS
from studydb.design.items import PRACTICE, count_words
from studydb.errors import StudyError
from studydb.frames import Frames, participant_reasons, sample_reasons, scores, trial_reasons
from studydb.io.imports.bulk import UNSTATED
from studydb.io.items.columns import OPTIONS
from studydb.io.items.files import ALIASES
from studydb.io.reading import values
from studydb.io.reading.table import Table
from studydb.models.status import SampleStatus
from studydb.participants.record import NOT_PEOPLE, Kind, Progress
from studydb.settings import explain
from studydb.settings.analysis import Analysis
from studydb.settings.design import Rules
from thinkcost.analysis.conditions import ENSEMBLE
from thinkcost.analysis.dataset import Dataset, Options
from thinkcost.analysis.plain.columns import Columns

ARM = ["model", "condition"]


class _Imported(NamedTuple):
    """What the rules read of a participant whose design we don't know."""

    kind: str
    status: str = Progress.COMPLETED
    planned: int | None = None
    returned: bool = False
    set_aside: str | None = None


def from_frames(
    trials: pd.DataFrame,
    samples: pd.DataFrame,
    items: pd.DataFrame | None = None,
    *,
    covariates: Sequence[str] = (),
    by: str | None = None,
    predictors: Sequence[str] = (),
    exclusions: Mapping[str, float] | None = None,
    max_excluded_share: float = Analysis().max_excluded_share,
    seed: int = 1,
) -> Dataset:
    """`exclusions` changes thresholds of the default rules, as `[exclusions]` does in a study."""
    try:
        rules = Rules.model_validate(dict(exclusions or {}))
        analysis = Analysis().changed(
            covariates=covariates,
            by=by,
            predictors=predictors,
            max_excluded_share=max_excluded_share,
        )
    except ValidationError as error:
        raise StudyError(f"A setting is wrong: {explain(error)}") from error
    humans, models = Columns(trials, "trials"), Columns(samples, "samples")
    rehearsed = humans.text("phase").isin(["practice", "attention"])
    humans = humans.only(~rehearsed & (humans.text("kind") != Kind.PILOT))
    if items is None:
        items = _implied_items(
            humans, models, [*analysis.covariates, *analysis.predictors, *filter(None, [by])]
        )
    given = Columns(items, "items", ALIASES)
    known, attributes = _items(given)
    listed = given.ids("item_id")
    # No model is asked such items, so this is more likely a numbering from 0 than practice.
    unused = models.ids("item_id").isin(listed[~listed.isin(known["item_id"])])
    models.refuse(unused, "item_id", "is in no block from 1 up. Block 0 is for practice items")
    humans, models = (_on_items(rows, known, listed) for rows in (humans, models))
    participants, kept_trials = _trials(humans, known, rules)
    kept_samples, versions = _samples(models, known)
    frames = Frames(
        items=known,
        participants=participants,
        trials=kept_trials,
        samples=kept_samples,
        versions=versions,
        simulated=any(rows.flags("simulated").any() for rows in (humans, models, given)),
        attributes=attributes,
    )
    return Dataset(frames, Options(seed, rules, analysis))


def _implied_items(humans: Columns, models: Columns, named: Sequence[str]) -> pd.DataFrame:
    """Without a frame of items, what is said of them is taken from the trials or the samples."""
    ids = [rows.ids("item_id") for rows in (humans, models)]
    if all(map(len, ids)) and not ids[0].isin(ids[1]).any():
        raise StudyError(
            "No `item_id` is in both `trials` and `samples`. "
            f"They begin with {ids[0].iloc[0]!r} and {ids[1].iloc[0]!r}."
        )
    items = pd.DataFrame(index=pd.Index(pd.concat(ids).unique(), name="item_id"))
    for name in dict.fromkeys(["block", "word_count", *named]):
        for rows, item_ids in zip((humans, models), ids, strict=True):
            if name in rows:
                cells = rows.frame[name].groupby(item_ids)
                if (cells.nunique() <= 1).all():
                    items[name] = cells.first().combine_first(items.get(name, cells.first()))
                elif name in named:  # a `block` that varies is only a part of the session
                    raise StudyError(
                        f"`{name}` in `{rows.name}` differs within an item, so it can't describe "
                        "the item. Give `items`, with one row for each."
                    )
    if "block" in items:
        blocks = pd.factorize(items["block"], sort=True, use_na_sentinel=False)[0] + 1
        items["block"] = items["block"] if items["block"].isin(range(1, 10**4)).all() else blocks
    return items.reset_index()


def _items(given: Columns) -> tuple[pd.DataFrame, tuple[str, ...]]:
    ids = given.ids("item_id")
    given.refuse(ids.duplicated(), "item_id", "appears twice")
    lines = [name for name in ("context", *(f"obs{n}" for n in range(1, 10))) if name in given]
    options = [name for place, name in enumerate(OPTIONS) if place < 2 or name in given]
    contexts = zip(*map(given.text, lines or ["context"]), strict=True)
    items = pd.DataFrame({"item_id": ids, "block": _blocks(given), "version": 1})
    items["context"] = ["\n".join(filter(None, parts)) for parts in contexts]
    items[options] = pd.DataFrame({name: given.text(name) for name in options})
    items["answer"] = _letters(given, "answer", items)
    texts = items[["context", *options]].to_numpy()
    counted = pd.Series([count_words(" ".join(parts)) for parts in texts], items.index, float)
    counted = counted.where(counted > 0, given.numbers("word_count"))
    items["word_count"] = counted.where(counted > 0)
    own = {*items.columns, *lines, "item_version", "simulated"}
    attributes = tuple(name for name in given.frame.columns if name not in own)
    items = items.join(given.frame[list(attributes)].infer_objects())
    used = items[items["block"] > PRACTICE].astype({"block": int})
    return used.sort_values("item_id", ignore_index=True), attributes


def _blocks(given: Columns) -> pd.Series:
    """0 is practice and no block is the unused pool, as in a study. Names are numbered."""
    names = given.text("block")
    if (names == "").all():
        return pd.Series(1, names.index)
    if names.str.fullmatch(r"\d{0,9}").all():
        return given.numbers("block")
    return pd.Series(pd.factorize(names.mask(names == ""), sort=True)[0] + 1, names.index)


def _letters(rows: Columns, name: str, items: pd.DataFrame) -> pd.Series:
    """Letters where a row's item has options, as an import reads them. `items` goes row by row."""
    cells = rows.text(name).astype(object)
    texts = items.filter(OPTIONS).set_axis(cells.index)
    texts = texts.set_axis([option[-1].upper() for option in texts], axis=1)
    if name in rows and (lettered := texts["A"] != "").any():
        table = Table(f"`{rows.name}`", cells[lettered].to_frame(name), [name], {name: name})
        cells[lettered] = values.options(table, name, texts[lettered])
    return cells.astype(str)


def _on_items(rows: Columns, used: pd.DataFrame, listed: pd.Series) -> Columns:
    ids = rows.ids("item_id")
    rows.refuse(~ids.isin(listed), "item_id", "is not in `items`")
    return rows.only(ids.isin(used["item_id"]))


def _responses(rows: Columns, items: pd.DataFrame) -> pd.DataFrame:
    """The columns that trials and samples share. A stated score stands."""
    ids = rows.ids("item_id")
    place = pd.Index(items["item_id"]).get_indexer(ids)
    choice = _letters(rows, "choice", items.filter(OPTIONS).iloc[place])
    answers = items["answer"].iloc[place].set_axis(ids.index)
    rotation = rows.numbers("rotation").fillna(rows.flags("swapped").astype(float)).fillna(0)
    rows.refuse(~rotation.isin(range(len(LETTERS))), "rotation", "is not one of 0 to 5")
    return pd.DataFrame(
        {
            "item_id": ids,
            "choice": choice,
            "correct": rows.flags("correct").fillna(scores(choice, answers)),
            "rotation": rotation.astype(int),
            "swapped": rotation > 0,
        }
    )


def _trials(rows: Columns, items: pd.DataFrame, rules: Rules) -> tuple[pd.DataFrame, pd.DataFrame]:
    unit = rows.require("rt_ms", "rt_s")
    rows = rows.only(rows.numbers(unit).notna())  # a trial with no time had no response
    trials = _responses(rows, items)
    trials = trials.join(items.set_index("item_id")[["block", "word_count"]], on="item_id")
    ids, kinds = rows.text("participant_id"), rows.text("kind")
    is_means = not (trials["item_id"].duplicated().any() or "choice" in rows or "correct" in rows)
    implied = np.where(ids != "", Kind.IMPORTED, Kind.MEANS if is_means else Kind.ANONYMOUS)
    kinds = kinds.where(kinds.isin(NOT_PEOPLE), implied).groupby(ids).first()
    trials = trials.assign(
        participant=ids,
        participant_id=ids,
        phase="main",
        rt_ms=rows.numbers(unit) * (1000 if unit == "rt_s" else 1),
        first_key_ms=rows.numbers("first_key_ms"),
        hidden_ms=rows.numbers("hidden_ms"),
        seen_before=rows.flags("seen_before").fillna(False),
        marked=_marks(rows, trials),
        old_version=False,
    )
    people = {name: _Imported(kind) for name, kind in kinds.items()}
    reasons = pd.Series(participant_reasons(trials, people, rules), dtype=str)
    trials["excluded"] = trial_reasons(trials, reasons, rules)
    flags = rows.text("flags").groupby(ids).first()
    participants = pd.DataFrame(people.values(), reasons.index, _Imported._fields).assign(
        flags=flags.map(lambda cell: list(filter(None, cell.split(";")))),
        duration_s=np.nan,
        trials=ids.value_counts(),
        excluded=reasons,
    )
    return (
        participants.rename_axis("participant_id").reset_index(),
        trials.drop(columns=["participant", "marked"]),
    )


def _marks(rows: Columns, trials: pd.DataFrame) -> pd.Series:
    """A time-out has a time but no choice. In a study's own frames that only means unknown."""
    marks, blank = rows.reasons("excluded"), trials["choice"] == ""
    if "item_version" in rows or blank.all():
        return marks
    cause = "is no answer, but the row is scored as correct. Drop one of the two columns"
    rows.refuse(blank & trials["correct"].fillna(False), "choice", cause)
    return marks.mask(blank & (marks == ""), "no_response")


def _samples(rows: Columns, items: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows.require("thinking_tokens")
    samples = _responses(rows, items).assign(
        sample_id=rows.frame.index,
        model=rows.ids("model") if "model" in rows else "model",
        condition=rows.text("condition").replace("", UNSTATED),
        version=rows.text("version").replace("", UNSTATED),
        prompt_tokens=rows.numbers("prompt_tokens"),
        thinking_tokens=rows.numbers("thinking_tokens"),
        count_source=rows.text("count_source").mask(lambda text: text == ""),
        provider=None,
    )
    rows.refuse(samples["model"] == ENSEMBLE, "model", "is the name of the panel as a whole")
    prompt = [*ARM, "item_id", "rotation"]
    samples["run"] = rows.numbers("run").fillna(samples.groupby(prompt).cumcount() + 1).astype(int)
    mixed = samples.groupby(ARM)["version"].transform("first") != samples["version"]
    rows.refuse(mixed, "version", "is a second version of its model and condition. Keep one")
    twice = samples.duplicated([*prompt, "run"])
    rows.refuse(twice, "item_id", "appears twice in one model, condition and run")

    answered = (samples["choice"] != "") | samples["correct"].notna() | ("choice" not in rows)
    status = rows.text("status").str.lower()
    status = status.mask(
        status == "", np.where(answered, SampleStatus.ANSWERED, SampleStatus.UNPARSED)
    )
    rows.refuse(~status.isin(list(SampleStatus)), "status", f"is none of {', '.join(SampleStatus)}")
    samples["status"] = status
    reasons = sample_reasons(samples)
    samples["excluded"] = np.where(reasons == "", rows.reasons("excluded"), reasons)
    return samples, _versions(rows, samples)


def _versions(rows: Columns, samples: pd.DataFrame) -> pd.DataFrame:
    numbers = ("thinking_budget", "temperature", "parameters")
    settings = pd.DataFrame(
        {
            **{name: rows.text(name).replace("", None) for name in ("instructions", "effort")},
            **{name: rows.numbers(name) for name in numbers},
            "thinking": rows.flags("thinking").astype(object).where(lambda on: on.eq(False)),
        }
    )
    versions = []
    keys = [samples[name] for name in (*ARM, "version")]
    for (model, condition, version), own in settings.groupby(keys):
        stated = {name: cells.dropna().unique().tolist() for name, cells in own.items()}
        if varied := next((name for name, found in stated.items() if len(found) > 1), None):
            raise StudyError(
                f"`{varied}` in `samples` differs within {model}, {condition}. "
                "Give each of its values a `condition` of its own."
            )
        spec = {name: found[0] for name, found in stated.items() if found}
        versions.append((model, condition, version, "imported", spec, pd.NaT, len(own)))
    return pd.DataFrame(
        versions, columns=[*ARM, "version", "source", "spec", "created_at", "samples"]
    )
