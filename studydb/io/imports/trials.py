"""Imports participants' trials."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import pandas as pd

from studydb import frames
from studydb.design.items import all_items
from studydb.errors import StudyError
from studydb.io.imports import bulk, kept, matching, piles, stored, storing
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

_KEY = ["who", "item_id"]
# Why the rules exclude a trial, with the settings under [exclusions] that decide it.
_RULES = {
    "away": "whose participant has over {max_lapse_share:.0%} of their trials (max_lapse_share) "
    "slower than max_rt_ms, {max_rt_ms:,.0f}",
    "too_fast": "whose participant read faster than min_ms_per_word, {min_ms_per_word:,.0f}",
    "lapse": "slower than max_rt_ms, {max_rt_ms:,.0f}",
    "anticipation": "faster than min_rt_ms, {min_rt_ms:,.0f}",
}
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
    options, summary = _in_our_columns(options or TrialOptions()), ImportSummary()
    with study.read() as db:
        catalogue, changes_seen = Catalogue(all_items(db)), storing.changes_so_far(db)
        people, held = stored.participants(db), stored.trials(db)
    files = TrialFiles(catalogue, options, summary)
    trials = files.read(matching.distinct_files(paths))
    _refuse_none_kept(trials)
    trials = _labelled(study, trials, set(people.index), summary)
    if trials.empty:
        return summary
    trials["who"], held["who"] = _who(trials), _who(held)
    unanswered = _unanswered(study, files, trials["who"].unique())
    if options.repeats:
        trials = _first_showings(trials, unanswered, summary)
    trials = matching.without_repeats(trials, _KEY, summary, _REPEATED)
    if trials["simulated"].nunique() > 1:
        raise StudyError("These trials are partly simulated and partly real. Keep them apart.")
    source: bulk.Source = "simulated" if trials["simulated"].any() else "imported"
    items = [item.attributes for item in catalogue.by_id.values()]
    trials = kept.as_attributes(trials, items, people["attributes"], held["attributes"], summary)

    trials = piles.with_time_outs_marked(trials, summary)
    trials, known = _against_stored(trials, held, options, summary)
    new = trials.drop(index=known.index)
    _refuse_respelled_people(new, held)
    revised, described = _revised(known, summary), _newly_described(trials, people)
    touched = trials.index.isin([*new.index, *revised.index, *described.index])
    _refuse_taken_labels(trials[touched], people["kind"])
    time_outs = _count_time_outs(new, known, unanswered)
    new = _with_stand_ins(new, people.index)
    storing.store_trials(study, changes_seen, new, revised, described, source, time_outs)
    summary.read, summary.added = len(trials), len(new)
    summary.contents = _contents(trials, source)
    if not trials["exported"].all():  # an export brings its own rules
        summary.exclusions = _exclusions(study)
    return summary


def _in_our_columns(options: TrialOptions) -> TrialOptions:
    """Take `--column rt_s=NAME` for `--column rt_ms=NAME --rt-unit s`."""
    columns = dict(options.columns)
    if not columns.get("rt_s"):
        return options
    if "rt_ms" in columns or options.rt_unit == "ms":
        raise StudyError("--column rt_s= says that the times are seconds. Name them only once.")
    columns["rt_ms"] = columns.pop("rt_s")
    return replace(options, columns=columns, rt_unit="s")


def _labelled(
    study: Study, trials: pd.DataFrame, stored_labels: Collection[str], summary: ImportSummary
) -> pd.DataFrame:
    """Give each participant their label, and leave out anyone who was erased."""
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
    """Give what tells apart an item's trials: the participant, or with none the trial's time."""
    who = trials["participant_id"].mask(trials["kind"] == Kind.MEANS, "\n")
    anonymous = trials[trials["kind"] == Kind.ANONYMOUS]
    if len(anonymous):
        times = anonymous["rt_ms"].round(4)
        nth = anonymous.groupby(["item_id", times]).cumcount()
        who[anonymous.index] = [f"\n{time} {n}" for time, n in zip(times, nth, strict=True)]
    return who


def _unanswered(study: Study, files: TrialFiles, labels: Collection[str]) -> pd.DataFrame:
    """Give the rows on main items that had no response. `who` is one of `labels`, or missing."""
    rows = pd.concat(files.unanswered, ignore_index=True)
    rows = rows[
        rows["item_id"].isin([i.item_id for i in files.catalogue.by_id.values() if i.block])
    ]
    spelled = {values.loose_spelling(label): label for label in labels}
    ids = rows["participant_id"].unique()
    who = {id_: spelled.get(values.loose_spelling(label_of(study, id_))) for id_ in ids}
    return rows.assign(who=rows["participant_id"].map(who))


def _first_showings(
    trials: pd.DataFrame, unanswered: pd.DataFrame, summary: ImportSummary
) -> pd.DataFrame:
    """Keep first showings, in the order of the files and their rows. A time-out was one too."""
    showings = pd.concat([rows[[*_KEY, "row"]] for rows in (trials, unanswered.query("showed"))])
    later = ~trials["row"].isin(showings.groupby(_KEY)["row"].min())
    return matching.skipping(trials, trials.index[later], "showing an item again", summary)


def _count_time_outs(
    new: pd.DataFrame, known: pd.DataFrame, unanswered: pd.DataFrame
) -> int | None:
    """Count the items that the participants of the `new` trials saw and never answered.

    It is None for an export, for trials that are nobody's, and where an earlier import of the same
    participant may have counted some.
    """
    is_nobodys = new["kind"].isin(NOT_PEOPLE).any() and not unanswered.empty
    if new["exported"].any() or is_nobodys or new["who"].isin(known["who"]).any():
        return None
    theirs = unanswered[unanswered["who"].isin(new["who"])].set_index(_KEY).index
    return len(theirs.difference(new.set_index(_KEY).index))


def _against_stored(
    trials: pd.DataFrame, held: pd.DataFrame, options: TrialOptions, summary: ImportSummary
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give the trials that count, and those of them that the study has, beside its values."""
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
    return trials, known


def _revised(known: pd.DataFrame, summary: ImportSummary) -> pd.DataFrame:
    """Give the stored trials whose excluded mark or attributes the files change."""
    # A file may change its mind on exclusions. An export only repeats what our rules found.
    is_stated = known["states_marks"] | (known["excluded"] == piles.TIME_OUT)
    is_stated |= known["in_time"] & (known["excluded_stored"] == piles.TIME_OUT)
    remarked = is_stated & matching.differing(known, "excluded")
    if remarked.any():
        summary.note(f"Changed the excluded mark of {counted(remarked.sum(), 'stored trial')}.")
    attributes = kept.updated(known["attributes_stored"], known["attributes"])
    rows = {
        "whose": known["participant_stored"],
        "at": known["position_stored"],
        "marked": known["excluded"].where(remarked, known["excluded_stored"]),
        "attributes": attributes,
    }
    return pd.DataFrame(rows)[remarked | kept.changed(known["attributes_stored"], attributes)]


def _newly_described(trials: pd.DataFrame, people: pd.DataFrame) -> pd.DataFrame:
    """Give the id and attributes of the stored participants whose attributes the files change."""
    first = trials.drop_duplicates("participant_id")[["participant_id", "participant_attributes"]]
    known = first.join(people, on="participant_id", how="inner")
    attributes = kept.updated(known["attributes"], known["participant_attributes"])
    rows = pd.DataFrame({"id": known["id"], "attributes": attributes})
    return rows[kept.changed(known["attributes"], attributes)]


def _with_stand_ins(new: pd.DataFrame, taken: Collection[str]) -> pd.DataFrame:
    """Give the trials that are nobody's a new participant to hold them, such as means-0001."""
    people, taken = new["participant_id"].copy(), {*taken, *new["participant_id"].unique()}
    for kind in NOT_PEOPLE:
        labels = (f"{kind}-{number:04}" for number in count(1))
        people[new["kind"] == kind] = next(label for label in labels if label not in taken)
    return new.assign(participant_id=people)


def _refuse_none_kept(trials: pd.DataFrame) -> None:
    """Refuse a column of words such as keep and drop, each of which would exclude its trial."""
    marks = trials.loc[trials["states_marks"], "excluded"]
    if marks.ne("").all():
        worded = marks.index[~marks.isin(["excluded", *PARTICIPANT_RULES])]
        for row in matching.first(trials.loc[worded[:1]]):
            raise StudyError(
                f"{matching.place(row)}: {quote(row['excluded'])} counts as a reason to exclude, "
                "and no trial would be kept. Write true or false, or choose the rows with --where "
                "and add --column excluded=."
            )


def _refuse_means_beside_trials(trials: pd.DataFrame, held: pd.DataFrame) -> None:
    """Refuse an item's mean beside its trials, where it would count as one more."""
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
    """Refuse to count someone twice, as after a spreadsheet has saved their id 007 as 7."""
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


def _refuse_taken_labels(trials: pd.DataFrame, kinds: pd.Series) -> None:
    taken = kinds.index[~kinds.isin([Kind.IMPORTED, Kind.SIMULATED])]
    for row in matching.first(trials[trials["participant_id"].isin(taken)]):
        raise StudyError(
            f"{matching.place(row)}: {quote(row['participant_id'])} is the label of someone who "
            "took this study's own task. Give the imported participants other ids."
        )


def _contents(trials: pd.DataFrame, source: bulk.Source) -> str:
    is_means = (trials["kind"] == Kind.MEANS).all()
    noun = ("simulated " if source == "simulated" else "") + ("item mean" if is_means else "trial")
    people = trials.loc[trials["kind"] == Kind.IMPORTED, "participant_id"].nunique()
    facts = [f"median RT {trials['rt_ms'].median():,.0f} ms"]
    if trials["correct"].notna().any():
        facts.append(f"{trials['correct'].mean():.1%} correct")
    if marked := (trials["excluded"] != "").sum():
        facts.append(f"{marked:,} marked as excluded")
    whose = f" of {counted(people, 'participant')}" if people else ""
    items = counted(trials["item_id"].nunique(), "item")
    return f"Read {counted(len(trials), noun)}{whose} on {items}: {', '.join(facts)}."


def _exclusions(study: Study) -> list[str]:
    """Say what the rules leave out, since their defaults suit only tasks of a few seconds."""
    reasons, rules = frames.load_trials(study)["excluded"], dict(study.settings.exclusions)
    counts = {rule: count for rule in _RULES if (count := int((reasons == rule).sum()))}
    if not counts:
        return []
    return [
        f"The rules exclude {sum(counts.values()):,} of the study's {len(reasons):,} trials:",
        *(f"  {n:,} {_RULES[rule].format(**rules)} ({rule})" for rule, n in counts.items()),
        "If that doesn't suit the task, change these settings under [exclusions] in study.toml.",
    ]
