"""Spends money with a token, in two steps: `price` gives the sum, and `accept` spends it, once.

Both look at Prolific first, so after a time-out it is safe to ask for a new price.
"""

from studydb.payments import prices
from studydb.payments.prices import Expense, Price
from studydb.study import Study
from thinkcost.webexp.prolific import paying, publishing
from thinkcost.webexp.prolific.client import Client

_STEPS = {
    Expense.PUBLISH: (publishing.price_to_publish, publishing.publish),
    Expense.TOP_UP: (publishing.price_to_top_up, publishing.top_up),
    Expense.APPROVE: (paying.price_to_approve, paying.approve),
    Expense.BONUS: (paying.price_of_bonuses, paying.pay_bonuses),
}


def price(study: Study, spending: Expense) -> Price | str:
    """Work out what a spending would cost, or say why there is nothing to do. It spends nothing."""
    work_out, _ = _STEPS[spending]
    with Client(study) as client:
        found = work_out(study, client)
    return found if isinstance(found, str) else prices.issue(study, found)


def accept(study: Study, token: str) -> str:
    """Spend what a price said, or less, and say what was done.

    Raises
    ------
    StalePrice
        If the price was accepted or replaced, has expired, or no longer fits the study.
    """
    with Client(study) as client:
        accepted = prices.take(study, token)
        _, spend = _STEPS[accepted.spending]
        return spend(study, client, accepted)
