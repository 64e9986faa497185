"""Starting, stopping and paying, with a token.

Whatever spends money takes two steps: `quote` gives the sum, and `carry_out` spends that, once.
Both look at Prolific first, so after a time-out it is safe to ask for a new quote.
"""

import time

from studydb.db import log
from studydb.errors import StudyError
from studydb.participants.places import places
from studydb.payments import listings, pay, quotes
from studydb.payments.listings import RECRUITING, Listing, ListingStatus
from studydb.payments.pay import Account, Route
from studydb.payments.quotes import Offer, Quote, Spending, StaleQuote
from studydb.payments.rates import money
from studydb.payments.recruiting import places_needed
from studydb.phrases import counted
from studydb.study import Study
from thinkcost.webexp.prolific import offer, sync
from thinkcost.webexp.prolific.client import Client, RemoteStudy, Transition
from thinkcost.webexp.prolific.drafts import draft, note_change, priced

__all__ = ["Spending", "carry_out", "draft", "pause", "quote"]

PUBLISHING_WAITS_S = (1.0, 2.0, 4.0, 8.0, 15.0)


def quote(study: Study, spending: Spending) -> Quote | str:
    """Work out what a spending would cost. It spends nothing.

    Parameters
    ----------
    study
        The study to spend on.
    spending
        PUBLISH publishes the draft, or resumes a paused listing. TOP_UP raises the places to what
        the open blocks need, or restarts a listing that stopped short. APPROVE pays every finisher
        who awaits review, excluded or not.

    Returns
    -------
    Quote or str
        The sum and its token, or why there is nothing to do.
    """
    with Client(study) as client:
        offered = _OFFERS[spending](study, client)
    return offered if isinstance(offered, str) else quotes.issue(study, offered)


def carry_out(study: Study, token: str) -> str:
    """Spend what a quote said, or less, and say what was done.

    Raises
    ------
    StaleQuote
        If the quote was used or replaced, has expired, or no longer fits what Prolific has.
    """
    with Client(study) as client:
        quoted = quotes.take(study, token)
        current = _OFFERS[quoted.spending](study, client)
        if isinstance(current, str):
            raise StaleQuote(current)
        if quoted.spending == Spending.APPROVE:
            return _approve(study, client, quoted)
        if current.listing != quoted.listing or (current.places or 0) < (quoted.places or 0):
            raise StaleQuote("Things have changed since. Ask for a new one.")
        assert quoted.listing
        listing = next(x for x in listings.listings(study) if x.study_id == quoted.listing.study_id)
        if quoted.places is None:
            return _publish(study, client, listing)
        return _top_up(study, client, listing, quoted.places)


def pause(study: Study) -> str:
    """Stop every listing from recruiting, and say what was done."""
    with Client(study) as client:
        recruiting = [found for found in sync.refresh(study, client) if found[0].is_recruiting]
        for listing, remote in recruiting:
            if (status := _once_published(client, listing, remote).status) in RECRUITING:
                stop: Transition = "PAUSE" if status == ListingStatus.ACTIVE else "CANCEL_PUBLISH"
                note_change(study, client.transition(remote.id, stop), "pause", listing.wave)
    return "Paused. Those already working can finish." if recruiting else "Nothing is recruiting."


def _once_published(client: Client, listing: Listing, remote: RemoteStudy) -> RemoteStudy:
    """Prolific takes no transition while it is publishing."""
    waits = iter(PUBLISHING_WAITS_S)
    while remote.status == ListingStatus.PUBLISHING:
        if (wait := next(waits, None)) is None:
            raise StudyError(
                f"Prolific is still publishing {listing.name}, so it is NOT paused and will go "
                "live. Pause it again in a minute."
            )
        time.sleep(wait)
        remote = client.listing(remote.id)
    return remote


def _offer_to_publish(study: Study, client: Client) -> Offer | str:
    listing, remote = _newest(study, client)
    if not listing.is_draft and listing.status != ListingStatus.PAUSED:
        return f"{listing.name.capitalize()} is published already ({remote.status.lower()})."
    if all(block.state == "closed" for block in places(study)):
        raise StudyError("Every block is closed. Open the blocks first.")
    cost = client.cost(remote.reward, remote.total_available_places)
    text = f"Resume {listing.name}, whose {priced(study, remote, cost)}"
    if listing.is_draft:
        ours = offer.entry_link(study), study.settings.prolific.reward_cents
        if (remote.external_study_url, remote.reward) != ours:
            raise StudyError("The draft's link or reward is not study.toml's. Draft it again.")
        text = f"Publish {listing.name}: {priced(study, remote, cost)}"
    return Offer(spending=Spending.PUBLISH, text=text, cents=cost, listing=remote.terms)


def _publish(study: Study, client: Client, listing: Listing) -> str:
    if listing.is_draft:
        note_change(study, client.transition(listing.study_id, "PUBLISH"), "publish", listing.wave)
        return f"{listing.name.capitalize()} is published."
    note_change(study, client.transition(listing.study_id, "START"), "resume", listing.wave)
    return f"{listing.name.capitalize()} is recruiting again."


def _offer_to_top_up(study: Study, client: Client) -> Offer | str:
    listing, _ = _newest(study, client)
    if listing.is_draft:
        raise StudyError(f"{listing.name.capitalize()} is still a draft. Publish it first.")
    sync.from_api(study, client)
    need = places_needed(study)
    if need is None:
        return "The newest study can't be synced with this token, so its places are unknown."
    if not need.top_up or (terms := need.listing.terms) is None:
        return str(need)
    # A restart reopens places that were paid for, and that Prolific would otherwise refund.
    added = need.places - terms.places
    cost = client.cost(terms.reward_cents, added if added > 0 else terms.places - need.spent)
    price = money(cost, study.settings.prolific.currency)
    return Offer(
        spending=Spending.TOP_UP,
        text=f"{need} That costs {'up to ' * (added <= 0)}{price} more, with fees.",
        cents=cost,
        listing=terms,
        places=max(need.places, terms.places),
    )


def _top_up(study: Study, client: Client, listing: Listing, total: int) -> str:
    """It sends a total, so it can't add twice."""
    if total == listing.places:
        remote = client.transition(listing.study_id, "START")
    else:
        remote = client.update(listing.study_id, {"total_available_places": total})
        if remote.terms.status == ListingStatus.AWAITING_REVIEW:
            remote = client.transition(listing.study_id, "START")
    note_change(study, remote, "top up", listing.wave)
    state = "paused until you resume it" if remote.status == ListingStatus.PAUSED else "recruiting"
    return (
        f"{listing.name.capitalize()} has {remote.total_available_places} places, and is {state}."
    )


def _offer_to_approve(study: Study, client: Client) -> Offer | str:
    sync.from_api(study, client)
    due = _approvable(study)
    if not due:
        return "No finisher is awaiting approval."
    cents = _cost_of_approving(study, due)
    total = money(cents, study.settings.prolific.currency)
    return Offer(
        spending=Spending.APPROVE,
        text=f"Approve {counted(len(due), 'submission')}, paying {total}. Approval is final.",
        cents=cents,
        participants=tuple(account.participant for account in due),
    )


def _approve(study: Study, client: Client, quoted: Quote) -> str:
    """Those who have finished since the quote wait for the next one."""
    chosen = set(quoted.participants)
    due = [account for account in _approvable(study) if account.participant in chosen]
    cents = _cost_of_approving(study, due)
    if not due or cents > quoted.cents:
        raise StaleQuote("Things have changed since. Ask for a new one.")
    client.approve([str(account.submission_id) for account in due])
    with study.write() as db:
        total = money(cents, study.settings.prolific.currency)
        log.record(db, "approve", submissions=len(due), amount=total)
    sync.from_api(study, client)
    if left := sum(account.participant in chosen for account in _approvable(study)):
        return f"Prolific is still working on {left} of {len(due)}. Sync again in a few minutes."
    return f"Approved {len(due)}."


def _approvable(study: Study) -> list[Account]:
    reached = {listing.study_id for listing in listings.listings(study) if listing.terms}
    due = pay.accounts(study, Route.APPROVE)
    return [account for account in due if account.submission_id and account.study_id in reached]


def _cost_of_approving(study: Study, due: list[Account]) -> int:
    """Approval pays a listing's reward as it is now, which may have been raised on Prolific."""
    rewards = {listing.study_id: listing.reward_cents for listing in listings.listings(study)}
    return sum(rewards[account.study_id] or account.cents for account in due)


def _newest(study: Study, client: Client) -> tuple[Listing, RemoteStudy]:
    """A draft counts as the newest, since it has yet to begin."""
    if known := sync.refresh(study, client):
        return next((found for found in known if found[0].is_draft), known[-1])
    raise StudyError("No Prolific study is known yet. Draft one, or sync one made by hand.")


_OFFERS = {
    Spending.PUBLISH: _offer_to_publish,
    Spending.TOP_UP: _offer_to_top_up,
    Spending.APPROVE: _offer_to_approve,
}
