"""Imports models' samples."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from studydb.design.items import all_items
from studydb.errors import StudyError
from studydb.io.imports import bulk, kept, matching, old_exports, stored, storing
from studydb.io.imports.bulk import VERSION
from studydb.io.imports.catalogue import Catalogue
from studydb.io.imports.options import SampleOptions
from studydb.io.imports.sample_files import AnswerReader, SampleFiles
from studydb.io.imports.summary import ImportSummary
from studydb.io.reading.table import quote
from studydb.models.status import SampleStatus
from studydb.phrases import counted
from studydb.study import Study

_KEY = [*VERSION, "item_id", "run", "rotation"]
_FIELDS = ["status", "choice", "prompt_tokens", "thinking_tokens"]
_APART = "Keep them apart with --condition NAME or --column condition=NAME."
_REPEATED = "Number the repeats with --column run=NAME, or choose rows with --where."


def import_samples(
    study: Study,
    paths: Sequence[Path],
    options: SampleOptions | None = None,
    *,
    read_answer: AnswerReader,
) -> ImportSummary:
    """Store every new sample of these files, or else raise and store none.

    Parameters
    ----------
    paths
        Tables of samples, batch results or Inspect logs.
    options
        What the files don't say.
    read_answer
        Finds the choice in a whole reply, as the harness does in its own.

    Returns
    -------
    ImportSummary
        What was read, skipped and added.
    """
    summary = ImportSummary()
    with study.read() as db:
        catalogue, changes_seen = Catalogue(all_items(db)), storing.changes_so_far(db)
        versions, held = stored.versions(db), stored.samples(db)
    files = SampleFiles(catalogue, options or SampleOptions(), read_answer, summary)
    samples = consistent(old_exports.read_again(_read(files, paths), files), versions, summary)

    known = matching.beside_stored(samples, held, _KEY)
    # An imported error gives way to a later result, and never displaces one.
    failed, had_failed = (known[name] == SampleStatus.ERROR for name in ("status", "status_stored"))
    retried = had_failed & ~failed & (known["source_stored"] != "run")
    same = known[~retried & ~failed]
    matching.refuse_changes(same, _FIELDS, _APART)
    new = samples.drop(index=known.index[~retried])
    _refuse_joining(new, versions)
    if files.traces and len(new) < len(samples):
        summary.note("Samples that were stored before stay as they are, without these traces.")
    attributes = kept.updated(same["attributes_stored"], same["attributes"])
    revised = pd.DataFrame({"id": same["id_stored"], "attributes": attributes})
    revised = revised[kept.changed(same["attributes_stored"], attributes)]
    storing.store_samples(study, changes_seen, new, known["id_stored"][retried].tolist(), revised)
    summary.read, summary.added, summary.contents = len(samples), len(new), _contents(samples)
    return summary


def consistent(
    samples: pd.DataFrame, versions: pd.DataFrame, summary: ImportSummary
) -> pd.DataFrame:
    """Spell each name one way, as any stored `versions` do, drop repeats and refuse conflicts."""
    for name in ("model", "condition"):
        known = versions.get(name, ())
        samples[name] = matching.one_spelling(samples[name], known, samples["exported"], summary)
    samples = matching.without_repeats(_without_retried(samples, summary), _KEY, summary, _REPEATED)
    _refuse_mixed_versions(samples)
    return samples


def _read(files: SampleFiles, paths: Sequence[Path]) -> pd.DataFrame:
    """Read the samples of all files, each with its row of an export's traces."""
    parts = matching.within_limit(map(files.read, matching.distinct_files(paths)))
    samples = matching.joined(parts, "samples", files.summary)
    if not files.traces:
        return samples
    texts = pd.concat(files.traces).drop_duplicates(_KEY).set_index(_KEY)
    keys = pd.MultiIndex.from_frame(samples[_KEY])
    if strays := int((~texts.index.isin(keys)).sum()):
        first = matching.place(texts[~texts.index.isin(keys)].iloc[0])
        files.summary.count_skipped("with the trace of no sample in these files", strays, first)
    found = texts[["trace", "answer_text"]].reindex(keys).set_axis(samples.index)
    return samples.assign(**found.fillna(samples[list(found)]))


def _without_retried(samples: pd.DataFrame, summary: ImportSummary) -> pd.DataFrame:
    """Drop errors whose retry is in the same import."""
    failed = samples["status"] == SampleStatus.ERROR
    if not failed.any():
        return samples
    retried = failed & ~failed.groupby([samples[name] for name in _KEY]).transform("all")
    return matching.skipping(
        samples, samples.index[retried], "with an error that was retried", summary
    )


def _refuse_mixed_versions(samples: pd.DataFrame) -> None:
    """Refuse rows of one model and condition that differ in what is stored once for them all."""
    for name in (*bulk.FACTS, "simulated"):
        distinct = samples.drop_duplicates([*VERSION, name])
        for row in matching.first(distinct[distinct.duplicated(VERSION)]):
            raise StudyError(
                f"{matching.place(row)}: {name} differs from the earlier rows of model "
                f"{quote(row['model'])} in condition {quote(row['condition'])}. Keep them apart "
                f"with --column condition=NAME, or ignore it with --column {name}=."
            )


def _refuse_joining(new: pd.DataFrame, versions: pd.DataFrame) -> None:
    """Refuse to add samples to a stored version that was made in another way."""
    for _, row in new.drop_duplicates(VERSION).merge(versions, on=VERSION).iterrows():
        if row["source"] == "run":
            raise StudyError(
                f"{matching.place(row)}: this study ran version {quote(row['version'])} itself, "
                "so no imported sample can join it. Add --column version= to keep them apart."
            )
        ours = bulk.spec_of(row) | {"simulated": row["simulated"]}
        theirs = row["spec"] | {"simulated": row["source"] == "simulated"}
        both = {"effort", "temperature"} & ours.keys() & theirs.keys()
        for name in ("instructions", "thinking", "thinking_budget", "simulated", *sorted(both)):
            if ours.get(name) != theirs.get(name):
                raise StudyError(
                    f"{matching.place(row)}: {name} differs from the stored samples of model "
                    f"{quote(row['model'])} in condition {quote(row['condition'])}. {_APART}"
                )


def _contents(samples: pd.DataFrame) -> str:
    facts = [f"{n:,} {status}" for status, n in samples["status"].value_counts().items()]
    if samples["thinking_tokens"].notna().any():
        facts.append(f"median {samples['thinking_tokens'].median():,.0f} thinking tokens")
    if samples["simulated"].any():
        facts.append(f"{samples['simulated'].sum():,} simulated")
    return (
        f"Read {counted(len(samples), 'sample')} of {counted(samples['model'].nunique(), 'model')} "
        f"on {counted(samples['item_id'].nunique(), 'item')}: {', '.join(facts)}."
    )
