"""Approves submissions and pays bonuses, with a token."""

from studydb.db import log
from studydb.payments import bonuses, listings, pay
from studydb.payments.pay import Account, Route
from studydb.payments.prices import Expense, Price, StalePrice
from studydb.payments.rates import total
from studydb.phrases import counted
from studydb.study import Study
from thinkcost.webexp.prolific import sync
from thinkcost.webexp.prolific.client import BulkBonus, Client, Refused, Unanswered, has_token

_CHANGED = "What is owed has changed since. Ask for a new price."


def price_to_approve(study: Study, client: Client) -> Price | str:
    """Price the approval of every finisher who awaits review, excluded or not."""
    due = _approvals(study, client)
    if not due:
        return "No finisher is awaiting approval."
    amount = total((cents, account.currency) for account, cents in due)
    return Price(
        spending=Expense.APPROVE,
        text=f"Approve {counted(len(due), 'submission')}, paying {amount}. Approval is final.",
        button=f"Approve for {amount}",
        cents=sum(cents for _, cents in due),
        amounts={account.participant: cents for account, cents in due},
    )


def approve(study: Study, client: Client, price: Price) -> str:
    """Approve those whom the price was for. Whoever has finished since waits for the next one."""
    due = [(a, c) for a, c in _approvals(study, client) if price.amounts.get(a.participant) == c]
    if not due:
        raise StalePrice(_CHANGED)
    client.approve([str(account.ruling.through.submission_id) for account, _ in due])
    with study.write() as db:
        amount = total((cents, account.currency) for account, cents in due)
        log.record(db, "approve", submissions=len(due), amount=amount)
    if left := sum(one.participant in price.amounts for one in _due(study, client, Route.APPROVE)):
        return f"Prolific is still working on {left} of {len(due)}. Sync again in a few minutes."
    return f"Approved {len(due)}."


def price_of_bonuses(study: Study, client: Client) -> Price | str:
    """Price the bonuses that are due. Prolific gives their fees when they are set up, for free."""
    due = _due(study, client, Route.BONUS)
    if not due:
        return "No bonus can be paid now."
    costs = [(_set_up(client, b).cents, b[0].currency) for b in bonuses.batches(due)]
    amount = total((account.cents, account.currency) for account in due)
    return Price(
        spending=Expense.BONUS,
        text=f"Pay {counted(len(due), 'bonus', 'bonuses')}, {amount} in all, for work that "
        f"approval can't pay. That costs {total(costs)} with fees.",
        button=f"Pay bonuses for {total(costs)}",
        cents=sum(cents for cents, _ in costs),
        amounts={account.participant: account.cents for account in due},
    )


def pay_bonuses(study: Study, client: Client, price: Price) -> str:
    """Pay those whom the price was for. Each list is stored first, and is never sent twice."""
    due = [
        a for a in _due(study, client, Route.BONUS) if price.amounts.get(a.participant) == a.cents
    ]
    ready = [(batch, _set_up(client, batch)) for batch in bonuses.batches(due)]
    if not ready or sum(bulk.cents for _, bulk in ready) > price.cents:
        raise StalePrice(_CHANGED)
    for batch, bulk in ready:
        sent = bonuses.mark_sent(study, batch)
        try:
            client.pay_bonuses(bulk.id)
        except Refused as refusal:
            if refusal.is_from_api:
                bonuses.mark_refused(study, sent)
            raise
        except Unanswered:
            raise Unanswered(
                f"Prolific did not say whether it took bonus list {sent.receipt} ({sent}). "
                "It won't be sent again. Sync in a few minutes, to see whether it was paid."
            ) from None
    amount = total((account.cents, account.currency) for account in due)
    return (
        f"Sent {counted(len(due), 'bonus', 'bonuses')}, {amount} in all. "
        "Prolific pays within minutes, and a sync then shows it here."
    )


def hand_out_lists(study: Study) -> list[str]:
    """Make bonus lists to pay by hand, after a sync if a token allows. Gives their receipts."""
    if has_token(study) and any(listing.terms for listing in listings.listings(study)):
        sync.sync(study, quick=True)
    return bonuses.hand_out(study)


def _due(study: Study, client: Client, route: Route) -> list[Account]:
    """Sync, and list those on a route whom this token can pay."""
    sync.from_api(study, client, quick=route == Route.BONUS)
    reached = {listing.study_id for listing in listings.listings(study) if listing.terms}
    return [a for a in pay.accounts(study, route) if a.prolific_pid and a.study_id in reached]


def _approvals(study: Study, client: Client) -> list[tuple[Account, int]]:
    """Pair each finisher with their study's reward, which may have been raised on Prolific."""
    due = _due(study, client, Route.APPROVE)
    rewards = {listing.study_id: listing.reward_cents for listing in listings.listings(study)}
    return [(account, rewards[account.study_id] or account.cents) for account in due]


def _set_up(client: Client, batch: list[Account]) -> BulkBonus:
    lines = bonuses.bonus_text((account, account.cents) for account in batch)
    return client.set_up_bonuses(batch[0].study_id, lines)
