"""Imports participants' trials."""

from collections.abc import Collection, Iterator, Sequence
from itertools import count, islice
from pathlib import Path

import numpy as np
import pandas as pd

from studydb.design.items import all_items
from studydb.errors import StudyError
from studydb.io.imports import bulk, matching, staging, stored
from studydb.io.imports.catalogue import Catalogue
from studydb.io.imports.options import TrialOptions
from studydb.io.imports.summary import ImportSummary
from studydb.io.imports.trial_files import TrialFiles
from studydb.io.reading import values
from studydb.io.reading.table import quote
from studydb.participants.erasures import erased_imports
from studydb.participants.exclusions import PARTICIPANT_RULES
from studydb.participants.pseudonyms import label_of
from studydb.participants.record import NOT_PEOPLE, Kind
from studydb.phrases import counted
from studydb.study import Study

# Trials that are nobody's are spread over stand-ins, each small enough for one short transaction.
TRIALS_A_STAND_IN = 5_000

_KEY = ["who", "item_id"]
_REPEATED = "Keep each first showing with --repeats first, or choose rows with --where."


def import_trials(
    study: Study, paths: Sequence[Path], options: TrialOptions | None = None
) -> ImportSummary:
    """Store every new trial of these files, or else raise and store none.

    Parameters
    ----------
    paths
        Tables of trials, or of item means.
    options
        What the files don't say.

    Returns
    -------
    ImportSummary
        What was read, skipped and added.
    """
    options, summary = options or TrialOptions(), ImportSummary()
    with staging.importing(study):
        with study.read() as db:
            catalogue, kinds = Catalogue(all_items(db)), stored.kinds(db)
        files = TrialFiles(matching.distinct_files(paths), catalogue, options, summary)
        trials = matching.joined(map(files.read, files.paths), "trials", summary)
        _refuse_none_kept(trials)
        trials = _labelled(study, trials, kinds, summary)
        if trials.empty:
            return summary
        trials["who"] = _who(trials)
        if options.repeats:
            trials = _first_showings(study, trials, files)
        trials = matching.without_repeats(trials, _KEY, summary, _REPEATED)
        if trials["simulated"].nunique() > 1:
            raise StudyError("These trials are partly simulated and partly real. Keep them apart.")
        source: bulk.Source = "simulated" if trials["simulated"].any() else "imported"

        trials, new, remarked = _against_stored(study, trials, options, summary)
        _refuse_taken_labels(pd.concat([new, remarked]), kinds)
        staging.store_trials(study, _with_stand_ins(new, kinds), remarked, source)
    if len(remarked):
        summary.note(f"Changed the excluded mark of {counted(len(remarked), 'stored trial')}.")
    summary.read, summary.added = len(trials), len(new)
    summary.contents = _contents(trials, source)
    return summary


def _labelled(
    study: Study, trials: pd.DataFrame, stored_labels: Collection[str], summary: ImportSummary
) -> pd.DataFrame:
    """The trials under their participants' labels, less those of anyone who was erased."""
    labels = {known: label_of(study, known) for known in trials["participant_id"].unique()}
    if hidden := sum(known != label for known, label in labels.items()):
        summary.note(f"Replaced {counted(hidden, 'id')} that could identify someone by pseudonyms.")
    people = trials["participant_id"].map(labels).astype(object)
    people = matching.one_spelling(people, stored_labels, trials["exported"], summary)
    trials = trials.assign(participant_id=people)
    if erased := set(map(values.loose_spelling, erased_imports(study, labels.values()))):
        gone = [label for label in people.unique() if values.loose_spelling(label) in erased]
        trials = trials[~people.isin(set(gone) - set(stored_labels))]
        summary.note(f"Left out {counted(len(erased), 'participant')} erased from this study.")
    return trials


def _who(trials: pd.DataFrame) -> pd.Series:
    """With its item, this names a trial. Without a participant, only its time can."""
    who = trials["participant_id"].mask(trials["kind"] == Kind.MEANS, "\n")
    anonymous = trials[trials["kind"] == Kind.ANONYMOUS]
    if len(anonymous):
        times = anonymous["rt_ms"].round(4)
        nth = anonymous.groupby(["item_id", times]).cumcount()
        who[anonymous.index] = [f"\n{time} {n}" for time, n in zip(times, nth, strict=True)]
    return who


def _first_showings(study: Study, trials: pd.DataFrame, files: TrialFiles) -> pd.DataFrame:
    """In the order of the files and their rows. A showing that timed out was one too."""
    spelled = {values.loose_spelling(label): label for label in trials["who"].unique()}
    showings = [trials[[*_KEY, "file", "row"]]]
    for missed in files.unanswered:
        labels = (values.loose_spelling(label_of(study, id_)) for id_ in missed["participant_id"])
        missed = missed.assign(who=[spelled.get(label) for label in labels])
        showings.append(missed.set_axis(np.full(len(missed), -1)))
    rows = pd.concat(showings)
    rows = rows.assign(file=rows["file"].map(files.turns)).sort_values(["file", "row"])
    later = rows.index[rows.duplicated(_KEY)]
    return matching.skipping(trials, later[later >= 0], "showing an item again", files.summary)


def _against_stored(
    study: Study, trials: pd.DataFrame, options: TrialOptions, summary: ImportSummary
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The trials that count, those that are new, and stored ones whose mark they change."""
    with study.read() as db:
        held = stored.trials(db)
    held["who"] = _who(held)
    _refuse_means_beside_trials(trials, held)
    known = matching.beside_stored(trials, held.drop_duplicates(_KEY), _KEY)

    # Two sets of anonymous trials share some times by chance. The same set shares most.
    ours, theirs = (rows[rows["kind"] == Kind.ANONYMOUS] for rows in (trials, held))
    comparable = theirs["item_id"].isin(ours["item_id"].unique()).sum()
    matched = known["kind"] == Kind.ANONYMOUS
    if 2 * matched.sum() <= min(len(ours), comparable):
        known = known[~matched]

    if options.repeats:
        again = known.index[matching.differing(known, "rt_ms") & (known["kind"] == Kind.IMPORTED)]
        trials = matching.skipping(trials, again, "showing an item again", summary)
        known = known.drop(index=again)
    hint = "If this is a later showing, leave it out with --repeats first."
    matching.refuse_changes(known, ["choice", "rt_ms"], hint)
    new = trials.drop(index=known.index)
    _refuse_respelled_people(new, held)
    # A file may change its mind on exclusions. An export only repeats what our rules found.
    return trials, new, known[known["states_marks"] & matching.differing(known, "excluded")]


def _with_stand_ins(new: pd.DataFrame, taken: Collection[str]) -> pd.DataFrame:
    people = new["participant_id"].copy()
    taken = {*taken, *people.unique()}
    for kind in NOT_PEOPLE:
        rows = new.index[new["kind"] == kind]
        turns = np.arange(len(rows)) // TRIALS_A_STAND_IN
        labels = list(islice(_free_labels(kind, taken), len(set(turns))))
        people[rows] = [labels[turn] for turn in turns]
    return new.assign(participant_id=people)


def _free_labels(kind: Kind, taken: Collection[str]) -> Iterator[str]:
    return (label for number in count(1) if (label := f"{kind}-{number:04}") not in taken)


def _refuse_none_kept(trials: pd.DataFrame) -> None:
    """Any unknown word is a reason, so a column of keep and drop would exclude everything."""
    marks = trials.loc[trials["states_marks"], "excluded"]
    if marks.ne("").all():
        worded = marks.index[~marks.isin(["excluded", *PARTICIPANT_RULES])]
        for row in matching.first(trials.loc[worded[:1]]):
            raise StudyError(
                f"{matching.place(row)}: {quote(row['excluded'])} counts as a reason to exclude, "
                "and no trial would be kept. Write true or false, or add --column excluded=."
            )


def _refuse_means_beside_trials(trials: pd.DataFrame, held: pd.DataFrame) -> None:
    """A mean would count as one more trial of its item."""
    means, single = set(), set()
    for rows in trials, held:
        is_mean = rows["kind"] == Kind.MEANS
        means.update(rows.loc[is_mean, "item_id"].unique())
        single.update(rows.loc[~is_mean, "item_id"].unique())
    for row in matching.first(trials[trials["item_id"].isin(means & single)]):
        raise StudyError(
            f"{matching.place(row)}: item {quote(row['item_id'])} would have both a mean and "
            "single trials. Keep those in two studies. If the file is one participant's, add "
            "--column participant_id=filename."
        )


def _refuse_respelled_people(new: pd.DataFrame, held: pd.DataFrame) -> None:
    """A spreadsheet saves 007 as 7, and importing both files would count that person twice."""
    ids = pd.Series([*{*new["participant_id"].unique(), *held["participant_id"].unique()}])
    likeness = ids.set_axis(ids).map(values.likeness)
    doubtful = likeness[likeness.duplicated(keep=False)].rename("likeness")
    if doubtful.empty:
        return
    new, held = (rows.join(doubtful, "participant_id", "inner") for rows in (new, held))
    rows = pd.concat([held, new[~new["exported"]]], ignore_index=True)
    same = rows.groupby(["likeness", "item_id", "rt_ms"])
    rows["first"] = same["participant_id"].transform("first")
    for row in matching.first(rows[len(held) :].query("participant_id != first")):
        raise StudyError(
            f"{matching.place(row)}: participant {quote(row['participant_id'])} has the very trial "
            f"that {quote(row['first'])} has. If they are one person, spell their id one way."
        )


def _refuse_taken_labels(trials: pd.DataFrame, kinds: dict[str, Kind]) -> None:
    taken = [label for label, kind in kinds.items() if kind not in (Kind.IMPORTED, Kind.SIMULATED)]
    for row in matching.first(trials[trials["participant_id"].isin(taken)]):
        raise StudyError(
            f"{matching.place(row)}: {quote(row['participant_id'])} is the label of someone who "
            "took this study's own task. Give the imported participants other ids."
        )


def _contents(trials: pd.DataFrame, source: bulk.Source) -> str:
    is_means = (trials["kind"] == Kind.MEANS).all()
    noun = "item mean" if is_means else "simulated trial" if source == "simulated" else "trial"
    people = trials.loc[trials["kind"] == Kind.IMPORTED, "participant_id"].nunique()
    facts = [f"median RT {trials['rt_ms'].median():,.0f} ms"]
    if trials["correct"].notna().any():
        facts.append(f"{trials['correct'].mean():.1%} correct")
    facts.append(f"{(trials['excluded'] != '').sum():,} marked as excluded")
    whose = f" of {counted(people, 'participant')}" if people else ""
    items = counted(trials["item_id"].nunique(), "item")
    return f"Read {counted(len(trials), noun)}{whose} on {items}: {', '.join(facts)}."
