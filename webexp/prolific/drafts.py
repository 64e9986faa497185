"""Making a Prolific study from study.toml. Each one made from here is a wave."""

from studydb.db import log
from studydb.errors import StudyError
from studydb.participants import places as block_places
from studydb.payments import listings
from studydb.payments.listings import Listing, ListingStatus
from studydb.payments.rates import advertised, money
from studydb.payments.recruiting import places_for_new_listing
from studydb.study import Study
from thinkcost.webexp.prolific import offer, sync
from thinkcost.webexp.prolific.client import Client, RemoteStudy


def draft(study: Study, *, places: int | None = None, new_wave: bool = False) -> str:
    """Make the draft, or bring it up to study.toml. It spends nothing.

    Parameters
    ----------
    study
        The study to recruit for.
    places
        By default, as many as the blocks need.
    new_wave
        Start a further Prolific study, closed to those who took an earlier one.

    Returns
    -------
    str
        What was done, and what publishing it would cost.
    """
    with Client(study) as client:
        project = _checked_project(study, client)
        wave = _wave_to_draft([listing for listing, _ in sync.refresh(study, client)], new_wave)
        name = f"thinkcost {study.keyed_hash('listing')[:8]} wave {wave}"
        earlier = sorted(one.study_id for one in listings.listings(study) if one.wave != wave)
        fields = offer.fields(study, places or _default_places(study), client.filters(), earlier)
        # The reply to an earlier try may have been lost, with the draft made all the same.
        if made := client.find(project, name):
            remote = client.update(made.id, fields) if made.status == ListingStatus.DRAFT else made
        else:
            remote = client.create(fields | {"internal_name": name, "project": project})
        note_change(study, remote, "draft", wave)
        if remote.status != ListingStatus.DRAFT:
            return f"Wave {wave} is published already, so nothing was changed."
        cost = client.cost(remote.reward, remote.total_available_places)
    return f"Drafted wave {wave} as “{name}”: {priced(study, remote, cost)}\n{advertised(study)}"


def priced(study: Study, remote: RemoteStudy, cost: int) -> str:
    reward, total = (money(x, study.settings.prolific.currency) for x in (remote.reward, cost))
    return f"{remote.total_available_places} places at {reward} cost {total} with fees."


def note_change(study: Study, remote: RemoteStudy, action: str, wave: int | None) -> None:
    with study.write() as db:
        listings.remember(db, remote.terms, wave)
        log.record(db, action, wave=wave, places=remote.total_available_places)


def _checked_project(study: Study, client: Client) -> str:
    if (rate := advertised(study)).too_low:
        raise StudyError(f"{rate} Raise `reward` under [prolific] in study.toml.")
    if not (offer.entry_link(study).startswith("https://") or study.env("PROLIFIC_API_URL")):
        raise StudyError("`public_url` under [server] must be an https address.")
    project = study.settings.prolific.project or _only_project(client)
    currency = study.settings.prolific.currency
    if (theirs := client.balance(project).currency_code) != currency:
        raise StudyError(f"The workspace pays in {theirs}, but study.toml has {currency}.")
    return project


def _only_project(client: Client) -> str:
    found = {
        project.id: f"{workspace.title} / {project.title}"
        for workspace in client.workspaces()
        for project in client.projects(workspace.id)
    }
    if len(found) == 1:
        return next(iter(found))
    choices = "; ".join(f"{key} ({title!r})" for key, title in found.items()) or "make one first"
    raise StudyError(f"Set `project` under [prolific] in study.toml: {choices}.")


def _wave_to_draft(known: list[Listing], new_wave: bool) -> int:
    waves = {listing.wave: listing for listing in known if listing.wave}
    if not waves:
        return 1
    wave = max(waves)
    if waves[wave].is_draft:
        return wave
    if not new_wave:
        raise StudyError(
            f"Wave {wave} is published. Top it up for more places, or draft a new wave."
        )
    if waves[wave].is_recruiting:
        raise StudyError(f"Wave {wave} is still recruiting. Pause it first.")
    return wave + 1


def _default_places(study: Study) -> int:
    count = places_for_new_listing(block_places.places(study))
    if count is None:
        raise StudyError("A pilot is open. Say how many places it takes.")
    if not count:
        raise StudyError("No open block needs participants. Open another, or say how many places.")
    return count
