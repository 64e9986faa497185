"""Makes the draft of a Prolific study from study.toml, and keeps it up to date."""

from studydb.db import log
from studydb.errors import StudyError
from studydb.fingerprints import Sources, fingerprint, why_out_of_date
from studydb.payments import listings
from studydb.payments.listings import Drafted, Listing, ListingStatus
from studydb.payments.rates import advertised, money
from studydb.payments.recruiting import purpose
from studydb.phrases import counted
from studydb.study import Study
from thinkcost.webexp.prolific import offer, sync
from thinkcost.webexp.prolific.client import Client, RemoteStudy


def draft(study: Study, *, places: int | None = None, is_further: bool = False) -> str:
    """Make the draft, or bring it up to study.toml. It spends nothing.

    Parameters
    ----------
    study
        The study to recruit for.
    places
        By default, as many as the blocks need.
    is_further
        Start a further Prolific study, closed to those who took an earlier one.

    Returns
    -------
    str
        What was done, and what publishing it would cost.
    """
    offer.require_prolific(study)
    with Client(study) as client:
        known = [listing for listing, _ in sync.refresh(study, client)]
        number = _number_to_draft(known, is_further)
        remote = write_draft(study, client, number, places)
        if remote.status != ListingStatus.DRAFT:
            return f"Prolific study {number} is published already, so nothing was changed."
        cost = client.cost(remote.reward, remote.total_available_places)
    return (
        f"Drafted Prolific study {number} as “{_internal_name(study, number)}”. "
        f"{describe(study, remote, cost)}\n{advertised(study)}"
    )


def write_draft(study: Study, client: Client, number: int, chosen: int | None) -> RemoteStudy:
    """Send the settings to Prolific, with the chosen places or else those that the blocks need."""
    project, terms, aim = _checked_project(study, client), study.settings.prolific, purpose(study)
    if not (places := chosen or aim.places):
        raise StudyError("No open block needs participants. Open another, or choose the places.")
    known, name = listings.listings(study), _internal_name(study, number)
    earlier = sorted(one.study_id for one in known if one.wave != number)
    fields = offer.fields(study, places, client.filters(), earlier)
    drafted = Drafted(
        made_from=fingerprint(sources(study, places)),
        chosen_places=chosen,
        chosen_for=aim.text,
        countries=list(terms.countries),
        first_languages=list(terms.first_languages),
    )
    ours = next((one.study_id for one in known if one.wave == number), None)
    if ours:  # should the reply be lost, the draft must not pass for what it was before
        with study.write() as db:
            listings.remember_draft(db, ours, drafted | {"made_from": ""}, terms.currency)
    # The reply to an earlier try may have been lost, with the draft made all the same.
    if made := client.listing(ours) if ours else client.find(project, name):
        remote = client.update(made.id, fields) if made.status == ListingStatus.DRAFT else made
    else:
        remote = client.create(fields | {"internal_name": name, "project": project})
    note_change(study, remote, "draft", number)
    if remote.status == ListingStatus.DRAFT:
        with study.write() as db:
            listings.remember_draft(db, remote.id, drafted, terms.currency)
    return remote


def sources(study: Study, places: int) -> Sources:
    """Name all that a draft is made from."""
    terms = study.settings.prolific
    return {
        "the title": terms.title,
        "the description": terms.description,
        "the minutes": terms.minutes,
        "the reward": (terms.reward_cents, terms.currency),
        "the countries": terms.countries,
        "the languages": terms.first_languages,
        "the address": study.settings.server.public_url,
        "the places": places,
    }


def chosen_places(study: Study, listing: Listing) -> int | None:
    """Give the places that the experimenter chose for a draft, or None if they left it to us.

    Once the blocks change, the choice is only an upper limit: 60 were not meant for a pilot.
    """
    aim, drafted = purpose(study), listing.drafted
    chosen = drafted["chosen_places"] if drafted else listing.places
    if chosen is None or (drafted and drafted["chosen_for"] == aim.text):
        return chosen
    return min(chosen, aim.places)


def why_outdated(study: Study, listing: Listing) -> str | None:
    """Say why a draft is not what the settings and the blocks would now give, if it isn't."""
    if not (listing.drafted and listing.drafted["made_from"]):
        return "it is not known what it was made from"
    places = chosen_places(study, listing) or purpose(study).places
    return why_out_of_date(listing.drafted["made_from"], sources(study, places))


def describe(study: Study, remote: RemoteStudy, cost: int) -> str:
    """Say what an up-to-date draft offers, to whom, what for and at what price."""
    terms = study.settings.prolific
    where = " or ".join(terms.countries) or "any country"
    language = " or ".join(terms.first_languages) or "any"
    return (
        f"It recruits for {purpose(study).text}: {counted(remote.total_available_places, 'place')} "
        f"at {money(remote.reward, terms.currency)}, which cost {money(cost, terms.currency)} with "
        f"fees.\n“{terms.title}”, {counted(terms.minutes, 'minute')}. Residence: {where}. "
        f"First language: {language}."
    )


def note_change(study: Study, remote: RemoteStudy, action: str, number: int | None) -> None:
    with study.write() as db:
        listings.remember(db, study, remote.terms, number)
        log.record(db, action, prolific_study=number, places=remote.total_available_places)


def _internal_name(study: Study, number: int) -> str:
    return f"thinkcost {study.keyed_hash('listing')[:8]} study {number}"


def _checked_project(study: Study, client: Client) -> str:
    if not (offer.entry_link(study).startswith("https://") or study.env("PROLIFIC_API_URL")):
        raise StudyError("`public_url` under [server] must be an https address.")
    if (rate := advertised(study)).too_low:
        raise StudyError(f"{rate} Raise the reward in the study's settings.")
    project = study.settings.prolific.project or _only_project(client)
    currency = study.settings.prolific.currency
    if (theirs := client.currency(project)) != currency:
        raise StudyError(f"The workspace pays in {theirs}, but the settings have {currency}.")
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


def _number_to_draft(known: list[Listing], is_further: bool) -> int:
    ours = {listing.wave: listing for listing in known if listing.wave}
    if not ours:
        return 1
    last = max(ours)
    if ours[last].is_draft:
        return last
    if not is_further:
        raise StudyError(
            f"{ours[last].name} is published. Top it up for more places, or draft a further study."
        )
    if ours[last].is_recruiting:
        raise StudyError(f"{ours[last].name} is still recruiting. Pause it first.")
    return last + 1
