"""Dollars: what each model has cost, and whether another request fits under the limit."""

import math
import threading

from studydb.errors import StudyError
from studydb.models.panel import Request

GUESSED_REPLY_TOKENS = 1000  # until a model has replies of its own
TRIAL_REPLIES = 4  # if none of a run's first replies gives a count, no more are bought
NO_PRICES = (
    "A limit in dollars can't be kept, as nothing says what a reply costs. Set `input_price` and "
    "`output_price` in study.toml (0 for your own server)."
)
_TEMPLATE_TOKENS = 200  # what a chat template may add


def most_prompt_tokens(request: Request) -> int:
    """Give an upper bound on a prompt's tokens: none is shorter than a byte."""
    return len(request.prompt.encode()) + _TEMPLATE_TOKENS


class Bill:
    """What one model's attempts have cost, and what one more may."""

    def __init__(self, has_limit: bool) -> None:
        self.has_limit = has_limit
        self.in_flight = 0
        # By the model's prices, where it has any: a reply at the cap, and a usual one.
        self.ceiling: float | None = None
        self.guess: float | None = None
        # By the replies so far: the most expensive, and one at the cap at the same rate.
        self.highest: float | None = None
        self._scaled_to_cap = 0.0
        self._priced_replies = 0
        self._known = 0.0  # dollars
        self._unknown = 0  # attempts
        self._lock = threading.Lock()

    def add(self, dollars: float | None) -> None:
        """Add an attempt. None is for one whose price never came."""
        with self._lock:
            if dollars is None:
                self._unknown += 1
            else:
                self._known += dollars

    def add_reply(self, dollars: float, at_cap: float) -> None:
        """Add a whole reply. `at_cap` is its price had it been as long as the cap allows."""
        self.highest = max(self.highest or 0, dollars)
        self._scaled_to_cap = max(self._scaled_to_cap, at_cap)
        self._priced_replies += 1
        self.add(dollars)

    def settle(self, dollars: float) -> None:
        """Put in the true price of an attempt that was added without one."""
        with self._lock:
            self._known += dollars
            self._unknown -= 1

    @property
    def is_free(self) -> bool:
        return self.ceiling == 0 and not self.highest

    @property
    def unpriced(self) -> int:
        """Attempts that may have been billed, where not even a worst case is known."""
        return self._unknown if self.ceiling is None and self.highest is None else 0

    @property
    def most_in_flight(self) -> float:
        """Under a limit. Without prices the worst case is inferred, so trust in it grows slowly."""
        if self.ceiling is not None:
            return math.inf
        return self._priced_replies if self._scaled_to_cap else 1

    @property
    def worst(self) -> float:
        """The most that one attempt may cost."""
        return max(self._scaled_to_cap if self.ceiling is None else self.ceiling, self.highest or 0)

    @property
    def likely(self) -> float | None:
        return self.guess if self.highest is None else self.highest

    @property
    def assumed(self) -> float:
        """Dollars for attempts whose price never came: the provider may have gone on to the cap."""
        return self._unknown * self.worst

    @property
    def dollars(self) -> float:
        return self._known + self.assumed


class Budget:
    """The limit of one run, over all its models."""

    def __init__(self, limit: float | None = None) -> None:
        if limit is not None and not limit >= 0:
            raise StudyError(f"The limit in dollars must be 0 or more, not {limit}.")
        self.limit = math.inf if limit is None else limit
        self.is_reached = False
        self._bills: list[Bill] = []
        self._lock = threading.Lock()

    def new_bill(self) -> Bill:
        self._bills.append(Bill(has_limit=self.limit < math.inf))
        return self._bills[-1]

    def reserve(self, bill: Bill) -> bool:
        """Count one more request as in flight, if there is room for it."""
        with self._lock:
            if fits := not bill.has_limit or bill.is_free or self._fits(bill):
                bill.in_flight += 1
            return fits

    def may_free_room(self, bill: Bill) -> bool:
        """Say whether a request would fit if those in flight turned out to cost nothing."""
        return self._fits_alone(bill, held=0)

    def _fits(self, bill: Bill) -> bool:
        """Say whether a request fits, with the worst case set aside for those in flight.

        A model with none in flight needs room only for a likely reply. So the last dollars can be
        used, and no model waits on what is set aside for another.
        """
        if not bill.in_flight:
            return self._fits_alone(bill, sum(b.in_flight * self._likely(b) for b in self._bills))
        if bill.in_flight >= bill.most_in_flight:
            return False
        held = sum(b.in_flight * (b.worst or self._likely(b)) for b in self._bills)
        return self._spent + held + bill.worst <= self.limit

    def _fits_alone(self, bill: Bill, held: float) -> bool:
        """Say whether a likely reply fits. A run's first always goes, to find out the price."""
        taken = self._spent + held
        return taken < self.limit and (not taken or taken + self._likely(bill) <= self.limit)

    def _likely(self, bill: Bill) -> float:
        """Give a reply's likely price. If it is unknown, take that of the most expensive model."""
        return max(b.likely or 0 for b in self._bills) if bill.likely is None else bill.likely

    @property
    def _spent(self) -> float:
        return sum(bill.dollars for bill in self._bills)
