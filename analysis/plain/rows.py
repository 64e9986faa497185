"""Reads DataFrames of trials and samples as an import does, and gives them a study's columns."""

from typing import NamedTuple

import pandas as pd

from studydb import frames
from studydb.errors import StudyError
from studydb.io.imports import ImportSummary, SampleOptions, TrialOptions, sample_files, trial_files
from studydb.io.imports.bulk import VERSION, spec_of
from studydb.io.imports.catalogue import Catalogue
from studydb.io.imports.piles import with_time_outs_marked
from studydb.io.imports.samples import consistent
from studydb.io.reading import values
from studydb.io.reading.dataframes import frame_table
from studydb.participants.record import Kind, Progress
from studydb.settings.design import Rules

_TASK_COLUMNS = ["phase", "hidden_ms", "seen_before"]  # our own task page records these


class _Imported(NamedTuple):
    """Stands in for a stored participant, with the fields that the exclusion rules read."""

    kind: str
    status: str = Progress.COMPLETED
    planned: int | None = None
    returned: bool = False
    set_aside: str | None = None


def read_trials(
    frame: pd.DataFrame, catalogue: Catalogue, items: pd.DataFrame, rules: Rules
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give a frame of participants, and one of trials that is indexed by row number."""
    expected = [name for name in trial_files.COLUMNS if name not in ("old_version", "left")]
    table = frame_table(frame, "trials", [*expected, *_TASK_COLUMNS], trial_files.ALIASES)
    table.require("item_id", "rt_ms")
    is_not_main = values.text(table, "phase").isin(["practice", "attention"])
    table = table.only(~is_not_main & (values.text(table, "kind") != Kind.PILOT))
    if "item_version" in frame:  # it is `study.trials`, so read it as an export is read
        for name in ("flags", "simulated"):
            table = table.with_column(name, values.text(table, name))
    # An import would stop to ask whether another column holds these. Here they are just absent.
    absent = {name: "" for name in ("participant_id", "correct") if name not in table}
    options = TrialOptions(columns=absent, rt_unit="ms" if "rt_ms" in frame else None)
    read = trial_files.TrialFiles(catalogue, options, ImportSummary()).trials_of(table)
    read = with_time_outs_marked(read, ImportSummary())

    table = table.only(table.cells.index.isin(read.index))
    ids = read["participant_id"].where(read["kind"] == Kind.IMPORTED, read["kind"]).astype("str")
    trials = read[["item_id", "choice", "correct", "rt_ms", "first_key_ms", "rotation"]].assign(
        participant=ids,
        participant_id=ids,
        phase="main",
        swapped=read["rotation"] > 0,
        hidden_ms=values.numbers(table, "hidden_ms") if "hidden_ms" in table else 0.0,
        seen_before=values.truths(table, "seen_before"),
        marked=read["excluded"],
        old_version=False,
    )
    trials = trials.infer_objects().join(
        items.set_index("item_id")[["block", "word_count"]], "item_id"
    )
    first = read.groupby(ids).first()
    people = {name: _Imported(kind) for name, kind in first["kind"].items()}
    reasons = pd.Series(frames.participant_reasons(trials, people, rules), dtype="str")
    trials["excluded"] = frames.trial_reasons(trials, reasons, rules)
    participants = pd.DataFrame(people.values(), reasons.index, _Imported._fields).assign(
        flags=first["flags"].map(lambda cell: list(filter(None, cell.split(";")))),
        duration_s=float("nan"),
        trials=ids.value_counts(),
        excluded=reasons,
    )
    participants = participants.rename_axis("participant_id").reset_index()
    return participants, trials.drop(columns=["participant", "marked"])


def read_samples(
    frame: pd.DataFrame, catalogue: Catalogue, items: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame, tuple[str, ...]]:
    """Give the samples, their versions, any forward-pass measures, and their attributes' names."""
    expected = [name for name in sample_files.COLUMNS if name not in ("reply", "trace")]
    table = frame_table(frame, "samples", [*expected, "excluded"], sample_files.ALIASES)
    table.require("item_id", "thinking_tokens")
    # Models get no practice items, so samples in block 0 suggest blocks numbered from 0.
    ids = catalogue.ids(table["item_id"])
    cause = "which is in no block from 1 up. Block 0 is for practice items."
    table.refuse(ids.notna() & ~ids.isin(items["item_id"]), "item_id", cause)
    if "sample_id" in frame:  # it is `study.samples`, so read it as an export is read
        for name in ("source", "simulated"):
            table = table.with_column(name, values.text(table, name))
    if "model" not in table:
        table = table.with_column("model", "model")
    prompt = table.cells.filter([*VERSION, "item_id", "rotation", "swapped"])
    runs, counted = values.text(table, "run"), prompt.groupby(list(prompt)).cumcount() + 1
    table = table.with_column("run", runs.where(runs != "", counted.map(str)))
    summary, options = ImportSummary(), SampleOptions(columns={"choice": ""})
    files = sample_files.SampleFiles(catalogue, options, None, summary, counts_are_stored=False)
    read = consistent(files.samples_of(table), pd.DataFrame(), summary)
    versions = read.drop_duplicates(VERSION).sort_values(VERSION)
    for row in versions[versions.duplicated(["model", "condition"])].itertuples():
        raise StudyError(f"`samples` has two versions of {row.model}, {row.condition}. Keep one.")

    answers = read["item_id"].map(items.set_index("item_id")["answer"])
    stated = values.truths(table, "correct", missing=None).astype("boolean")[read.index]
    samples = read[[*VERSION, "item_id", "run", "rotation", "choice", "status"]].assign(
        sample_id=read.index,
        swapped=read["rotation"] > 0,
        correct=stated.fillna(frames.scores(read["choice"], answers)),
        **read[["prompt_tokens", "thinking_tokens"]].astype("float64"),
        **read[["count_source", "provider"]].replace("", None),
        address=frame.get("address"),
        cost=frame["cost"] if "sample_id" in frame and "cost" in frame else float("nan"),
    )
    reasons = pd.Series(frames.sample_reasons(samples), samples.index)
    samples["excluded"] = reasons.mask(reasons == "", trial_files.own_reasons(table))

    numbers = frame[table.unused_headers()].select_dtypes("number").astype("float64")
    measures = frames.measures_in(samples.join(numbers.filter(regex=f"^{frames.FORWARD}")))
    ours = (*samples, *frames.CONDITION_COLUMNS)
    attributes = [n for n in numbers if n not in ours and not n.startswith(frames.FORWARD)]
    described = versions[VERSION].assign(
        source="imported", spec=[spec_of(row) for _, row in versions.iterrows()], created_at=pd.NaT
    )
    described["main"] = frames.is_main(described, {})
    samples = samples.infer_objects().join(numbers[attributes])
    return samples, described.reset_index(drop=True), measures, tuple(attributes)
