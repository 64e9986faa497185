"""Fetches what Prolific knows of the submissions, from its API or from its export."""

from collections.abc import Callable
from pathlib import Path

from studydb.errors import StudyError
from studydb.participants.submissions import NOT_FOUND, spelled
from studydb.payments import bonuses, listings, lists, pay
from studydb.payments.listings import Listing, ListingStatus
from studydb.payments.reconcile import Listed, SubmissionList, Synced, arrivals, reconcile
from studydb.study import Study
from thinkcost.webexp.prolific.client import Client, Refused, RemoteStudy, has_token, moment

Tell = Callable[[str], object]


def sync(
    study: Study, export: Path | None = None, tell: Tell | None = None, *, quick: bool = False
) -> Synced:
    """Bring in each submission's status, and with a token the bonuses that it has had.

    Parameters
    ----------
    study
        The study to bring up to date.
    export
        The demographic export of one Prolific study. Without it, the API is asked about all.
    tell
        Called with a sentence before each slow step.
    quick
        Read bonuses only where one is due or on its way, since each takes a request.
    """
    if export:
        return from_export(study, export)
    with Client(study) as client:
        return from_api(study, client, tell, quick=quick)


def is_due(study: Study) -> bool:
    """Say whether a server should now sync by itself."""
    return has_token(study) and listings.is_sync_due(study)


def refresh(study: Study, client: Client) -> list[tuple[Listing, RemoteStudy]]:
    """Read each listing that the token reaches. A draft that was deleted there is forgotten."""
    before, found, deleted = listings.listings(study), {}, []
    for listing in before:
        try:
            found[listing.study_id] = client.listing(listing.study_id)
        except Refused as refusal:
            if refusal.status == 404 and listing.is_draft:
                deleted.append(listing.study_id)
            elif listing.wave:  # one made by hand may be in another account
                raise
    if not listings.remember_all(study, before, [one.terms for one in found.values()], deleted):
        return refresh(study, client)
    return [(one, found[one.study_id]) for one in listings.listings(study) if one.study_id in found]


def from_api(
    study: Study, client: Client, tell: Tell | None = None, *, quick: bool = False
) -> Synced:
    """Sync the known listings, and any other study that participants' links have named."""
    before, say = arrivals(study), tell or (lambda _: None)
    found, not_ours = [], []
    for listing, remote in refresh(study, client):
        if remote.terms.status != ListingStatus.DRAFT:
            say(f"Reading the submissions of {listing.name}.")
            found.append(SubmissionList(remote.id, client.submissions(remote.id), remote.terms))
    known = {listing.study_id for listing in listings.listings(study)}
    for study_id in sorted(set(before.study_ids.values()) - known):
        say("Looking for a study that was made by hand.")
        try:
            listed = client.submissions(study_id)
            if before.studies_of(study, listed):
                found.append(SubmissionList(study_id, listed, client.listing(study_id).terms))
            else:
                not_ours.append(study_id)
        except Refused as refusal:
            if refusal.no_such_thing:
                not_ours.append(study_id)
    if not found:
        raise StudyError("There is nothing to sync: this account has published no such study.")
    synced = reconcile(study, before, found, not_ours)
    say("Reading the bonuses.")
    _read_bonuses(study, client, {one.study_id for one in found}, quick)
    lists.remove_outdated_files(study)
    return synced


def _read_bonuses(study: Study, client: Client, reached: set[str], quick: bool) -> None:
    """Ask what bonuses those who are still owed have had, by whatever means."""
    routes = (pay.Route.BONUS,) if quick else pay.OWED
    shown = {
        submission.id: client.bonuses_paid(submission.submission_id)
        for account in pay.accounts(study)
        if account.route in routes or account.open_list
        for submission in account.submissions
        if submission.submission_id and submission.study_id in reached
        if submission.status not in (None, *NOT_FOUND)
    }
    bonuses.note_shown(study, shown)


def from_export(study: Study, path: Path) -> Synced:
    """Sync from an export. It doesn't name its study, so that is found from its participants."""
    before, listed = arrivals(study), read_export(path)
    for study_id, _ in before.studies_of(study, listed).most_common(1):
        synced = reconcile(study, before, [SubmissionList(study_id, listed)])
        lists.remove_outdated_files(study)
        return synced
    raise StudyError(f"Nobody in {path.name} has taken part. Is it this study's export?")


def read_export(path: Path) -> list[Listed]:
    """Read the ids, statuses, codes and times of submitting, and no demographic column."""
    from studydb.io.reading.reader import read_table  # loads pandas, which the server seldom needs

    needed = ["submission_id", "participant_id", "status"]
    table = read_table(path, [*needed, "completion_code", "completed_at"])
    table.require(*needed)
    for column in ("submission_id", "participant_id"):
        is_id = table[column].str.fullmatch("[0-9a-fA-F]{24}")
        table.refuse(~is_id.astype(bool), column, "but an id is 24 letters and digits.")
    is_status = table["status"].str.fullmatch(r"[A-Za-z][A-Za-z\s_-]{3,40}")
    table.refuse(~is_status.astype(bool), "status", "which is not a status.")
    found: dict[str, Listed] = {}
    for number, row in table.cells.to_dict("index").items():
        listed = Listed(
            prolific_pid=row["participant_id"].lower(),
            submission_id=row["submission_id"].lower(),
            status=spelled(row["status"]),
            code=row.get("completion_code") or None,
            submitted_at=moment(row.get("completed_at")),
        )
        if found.setdefault(listed.submission_id, listed) != listed:
            raise table.error(int(str(number)), "an earlier row differs about this submission.")
    return list(found.values())
