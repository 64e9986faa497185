"""Starts, tops up and pauses the recruiting, with a token."""

import time

from studydb.design.blocks import are_all_closed
from studydb.errors import StudyError
from studydb.fingerprints import fingerprint
from studydb.participants.recruiters import uses_prolific
from studydb.payments import listings
from studydb.payments.listings import RECRUITING, Listing, ListingStatus
from studydb.payments.prices import Expense, Price, StalePrice
from studydb.payments.rates import money
from studydb.payments.recruiting import places_needed, purpose
from studydb.phrases import counted
from studydb.study import Study
from thinkcost.webexp.prolific import drafts, offer, sync
from thinkcost.webexp.prolific.client import Client, RemoteStudy, Transition, has_token

PUBLISHING_WAITS_S = (1.0, 2.0, 4.0, 8.0, 15.0)
_PAUSE_BY_HAND = "If a study is still recruiting on Prolific, pause it there."


def price_to_publish(study: Study, client: Client) -> Price | str:
    """Price the draft, after bringing it up to date, or what a paused study can still spend."""
    offer.require_prolific(study)
    listing, remote = _newest(study, client)
    if not listing.is_draft and listing.status != ListingStatus.PAUSED:
        return f"{listing.name} is published already ({remote.status.lower()})."
    if is_closed(study):
        raise StudyError("Every block is closed. Open the blocks first.")
    if not (listing.is_draft and listing.wave):
        return _price_to_resume(study, client)

    ours = offer.entry_link(study), study.settings.prolific.reward_cents
    if drafts.why_outdated(study, listing) or (remote.external_study_url, remote.reward) != ours:
        remote = drafts.write_draft(
            study, client, listing.wave, drafts.chosen_places(study, listing)
        )
    cost = client.cost(remote.reward, remote.total_available_places)
    sources = drafts.sources(study, remote.total_available_places)
    return Price(
        spending=Expense.PUBLISH,
        text=f"Publish {listing.name}. {drafts.describe(study, remote, cost)}",
        button=f"Publish for {money(cost, study.settings.prolific.currency)}",
        cents=cost,
        made_from=fingerprint({**sources, "the draft": remote.terms, "aim": purpose(study).text}),
        study_id=listing.study_id,
    )


def _price_to_resume(study: Study, client: Client) -> Price | str:
    sync.from_api(study, client, quick=True)
    listing, remote = _newest(study, client)
    with study.read() as db:
        left = max(0, remote.total_available_places - listings.places_spent(db, listing))
    cost = client.cost(remote.reward, left) if left else 0
    reward, most = money(remote.reward, listing.currency), money(cost, listing.currency)
    return Price(
        spending=Expense.PUBLISH,
        text=f"Resume {listing.name}, on the terms that it was published with. It recruits for "
        f"{purpose(study).text}, and has {left} of its "
        f"{counted(remote.total_available_places, 'place')} left, at {reward}. "
        f"They cost up to {most} with fees.",
        button=f"Resume for up to {most}",
        cents=cost,
        made_from=fingerprint({"the Prolific study": remote.terms, "aim": purpose(study).text}),
        study_id=listing.study_id,
    )


def publish(study: Study, client: Client, price: Price) -> str:
    listing = _still_as_priced(study, price, price_to_publish(study, client))
    if listing.is_draft:
        remote = client.transition(listing.study_id, "PUBLISH")
        drafts.note_change(study, remote, "publish", listing.wave)
        return f"{listing.name} is published."
    drafts.note_change(study, client.transition(listing.study_id, "START"), "resume", listing.wave)
    return f"{listing.name} is recruiting again."


def price_to_top_up(study: Study, client: Client) -> Price | str:
    """Price the places that the open blocks need, or the restart of a study that stopped short."""
    offer.require_prolific(study)
    listing, _ = _newest(study, client)
    if listing.is_draft:
        raise StudyError(f"{listing.name} is still a draft. Publish it first.")
    sync.from_api(study, client, quick=True)
    need = places_needed(study)
    if need is None:
        return "The newest study can't be synced with this token, so its places are unknown."
    if not need.top_up or (terms := need.listing.terms) is None:
        return str(need)
    if need.places > terms.places:
        cost = client.cost(terms.reward_cents, need.places - terms.places)
        amount = money(cost, need.listing.currency)
    else:  # a restart reopens places that were paid for, and that Prolific would otherwise refund
        cost = client.cost(terms.reward_cents, terms.places - need.spent)
        amount = f"up to {money(cost, need.listing.currency)}"
    return Price(
        spending=Expense.TOP_UP,
        text=f"{need.shortfall}: {need.remedy}. That costs {amount} more, with fees.",
        button=f"Top up for {amount}",
        cents=cost,
        made_from=fingerprint({"the Prolific study": terms}),
        study_id=terms.study_id,
        places=max(need.places, terms.places),
    )


def top_up(study: Study, client: Client, price: Price) -> str:
    """Send the new total of places. Since it is a total, sending it twice adds nothing."""
    listing = _still_as_priced(study, price, price_to_top_up(study, client))
    if price.places == listing.places:
        remote = client.transition(listing.study_id, "START")
    else:
        remote = client.update(listing.study_id, {"total_available_places": price.places})
        if remote.terms.status == ListingStatus.AWAITING_REVIEW:
            remote = client.transition(listing.study_id, "START")
    drafts.note_change(study, remote, "top up", listing.wave)
    state = "paused until you resume it" if remote.status == ListingStatus.PAUSED else "recruiting"
    return f"{listing.name} has {remote.total_available_places} places, and is {state}."


def pause(study: Study) -> str:
    """Stop every Prolific study from recruiting, and say what was done."""
    with Client(study) as client:
        recruiting = [found for found in sync.refresh(study, client) if found[0].is_recruiting]
        for listing, remote in recruiting:
            if (status := _once_published(client, listing, remote).status) in RECRUITING:
                stop: Transition = "PAUSE" if status == ListingStatus.ACTIVE else "CANCEL_PUBLISH"
                drafts.note_change(study, client.transition(remote.id, stop), "pause", listing.wave)
    if recruiting:
        return "Paused the recruiting on Prolific. Those already working can finish."
    return "Nothing is recruiting on Prolific."


def is_closed(study: Study) -> bool:
    """Say whether every block is closed, so that whoever Prolific sends is turned away."""
    with study.read() as db:
        return are_all_closed(db)


def stop_if_closed(study: Study) -> str | None:
    """Pause Prolific once every block is closed. Says what was done, or what is left to do."""
    if not (is_closed(study) and uses_prolific(study)):
        return None
    known = listings.listings(study)
    if not (has_token(study) and known):
        return _PAUSE_BY_HAND
    try:
        paused = pause(study)
    except StudyError as error:
        return f"Prolific is NOT paused, and may still be recruiting. {error}"
    return paused if all(one.status for one in known) else _PAUSE_BY_HAND


def is_pause_due(study: Study) -> bool:
    """Say whether the server should pause a study that is paying people to be turned away."""
    is_active = any(one.status == ListingStatus.ACTIVE for one in listings.listings(study))
    return is_active and has_token(study) and is_closed(study)


def _once_published(client: Client, listing: Listing, remote: RemoteStudy) -> RemoteStudy:
    """Wait while Prolific is publishing a study, since it takes no transition until then."""
    waits = iter(PUBLISHING_WAITS_S)
    while remote.status == ListingStatus.PUBLISHING:
        if (wait := next(waits, None)) is None:
            raise StudyError(
                f"{listing.name} is still being published, so it is NOT paused and will go "
                "live. Pause it again in a minute."
            )
        time.sleep(wait)
        remote = client.listing(remote.id)
    return remote


def _still_as_priced(study: Study, then: Price, now: Price | str) -> Listing:
    """Give the listing that a price was for, unless the price no longer fits."""
    if isinstance(now, str):
        raise StalePrice(now)
    if now.made_from != then.made_from or now.places < then.places:
        raise StalePrice("The study or its settings have changed since. Ask for a new price.")
    if now.places == then.places and now.cents > then.cents:
        raise StalePrice("It would now cost more. Ask for a new price.")
    return next(one for one in listings.listings(study) if one.study_id == then.study_id)


def _newest(study: Study, client: Client) -> tuple[Listing, RemoteStudy]:
    """Find the draft if there is one, and otherwise the study that began last."""
    if known := sync.refresh(study, client):
        return next((found for found in known if found[0].is_draft), known[-1])
    raise StudyError("No Prolific study is known yet. Draft one, or sync one made by hand.")
