"""Dollars: what each model has cost, and whether another request fits under the limit."""

import math
import threading

from studydb.models.panel import Request

GUESSED_REPLY_TOKENS = 1000  # until a model has replies of its own
CHARACTERS_A_TOKEN = 4
_TEMPLATE_TOKENS = 200  # what a chat template may add


def most_prompt_tokens(request: Request) -> int:
    """No token is shorter than a byte."""
    return len(request.prompt.encode()) + _TEMPLATE_TOKENS


class Bill:
    """One model's attempts. Only that model's thread changes it."""

    def __init__(self) -> None:
        self.in_flight = 0
        self.ceiling: float | None = None  # the price of a reply at the cap, where prices are known
        self.guess: float | None = None  # and that of a usual one
        self.highest: float | None = None  # of the replies so far
        self._known = 0.0
        self._unknown = 0

    def add(self, dollars: float | None) -> None:
        """None is for an attempt that broke off: the provider may have gone on to the cap."""
        if dollars is None:
            self._unknown += 1
        else:
            self._known += dollars

    def add_reply(self, dollars: float) -> None:
        self.highest = max(self.highest or 0, dollars)
        self.add(dollars)

    def settle(self, dollars: float) -> None:
        """The provider has said what an attempt that broke off came to."""
        self._known += dollars
        self._unknown -= 1

    @property
    def is_priced(self) -> bool:
        return self.ceiling is not None or self.highest is not None

    @property
    def worst(self) -> float:
        """The most that one attempt may cost."""
        return max(self.ceiling or 0, self.highest or 0)

    @property
    def likely(self) -> float | None:
        return self.guess if self.highest is None else self.highest

    @property
    def assumed(self) -> float:
        return self._unknown * self.worst

    @property
    def dollars(self) -> float:
        return self._known + self.assumed


class Budget:
    """The limit of one run, over all its models."""

    def __init__(self, limit: float | None = None) -> None:
        self.limit = math.inf if limit is None else limit
        self.is_reached = False
        self._bills: list[Bill] = []
        self._lock = threading.Lock()

    def new_bill(self) -> Bill:
        self._bills.append(Bill())
        return self._bills[-1]

    def reserve(self, bill: Bill) -> bool:
        """Count one more request as in flight, if there is room for it."""
        with self._lock:
            if fits := self.limit == math.inf or self._fits(bill):
                bill.in_flight += 1
            return fits

    def may_free_room(self, bill: Bill) -> bool:
        """Whether a request would fit if those in flight turned out to cost nothing."""
        return self._fits_alone(bill, held=0)

    def _fits(self, bill: Bill) -> bool:
        """Requests in flight have the worst case set aside.

        A model with none in flight needs room only for a likely reply. So the last dollars can be
        used, and no model waits on what is set aside for another.
        """
        if bill.is_priced and not bill.worst:
            return True
        if not bill.in_flight:
            return self._fits_alone(bill, sum(b.in_flight * self._likely(b) for b in self._bills))
        held = sum(b.in_flight * (b.worst or self._likely(b)) for b in self._bills)
        return bill.is_priced and self._spent + held + bill.worst <= self.limit

    def _fits_alone(self, bill: Bill, held: float) -> bool:
        """The run's first request always goes, as it finds out what a reply costs."""
        taken = self._spent + held
        return taken < self.limit and (not taken or taken + self._likely(bill) <= self.limit)

    def _likely(self, bill: Bill) -> float:
        """A model of unknown price is taken for the most expensive of the others."""
        return max(b.likely or 0 for b in self._bills) if bill.likely is None else bill.likely

    @property
    def _spent(self) -> float:
        return sum(bill.dollars for bill in self._bills)
