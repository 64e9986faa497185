"""What a run would ask and cost, and whether it could, without spending anything."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from studydb.errors import StudyError
from studydb.models import stored
from studydb.models.conditions import describe_condition
from studydb.models.panel import Request
from studydb.models.samples import Workload
from studydb.phrases import counted
from thinkcost.harness.backends import Backend
from thinkcost.harness.backends.kinds import backend_of
from thinkcost.harness.budget import GUESSED_REPLY_TOKENS
from thinkcost.harness.parsing.thoughts import CHARACTERS_A_TOKEN
from thinkcost.harness.run import by_model, pending_requests
from thinkcost.harness.summary import format_dollars


@dataclass(frozen=True)
class PriceEstimate:
    """Dollars for some pending requests."""

    likely: float
    most: float  # with every reply at the cap
    reply_tokens: float
    is_guess: bool


def is_paid(works: Sequence[Workload]) -> bool:
    """Say whether a provider may bill for any of the pending requests."""
    return any(work.requests and _backend(work).is_paid for work in works)


def describe_price(works: Sequence[Workload]) -> str:
    """Say in a line how many requests are pending, and what they should cost."""
    groups = by_model(works)
    backends = [_with_prices(_backend(group[0]), pending_requests(group)) for group in groups]
    return _describe_total(list(zip(groups, backends, strict=True)))


def describe_job_price(name: str, requests: Sequence[Request], backend: Backend) -> str | None:
    """Say what a job's requests should cost. None where no provider bills them."""
    if not (requests and backend.is_paid):
        return None
    estimate = _estimate(requests, _with_prices(backend, requests))
    return _sum_up(len(requests), [estimate], set() if estimate else {name})


def preview(works: Sequence[Workload]) -> Iterator[str]:
    """Give lines to show. After the last, it raises if a run would refuse some model."""
    checked, refusals = [], []
    for group in by_model(works):
        first, backend = group[0], _backend(group[0])
        checked.append((group, backend))
        via = "a server" if first.model.has_provider else first.model.backend
        yield f"{first.name}: {first.model.hub_id} through {via}"
        try:
            if requests := pending_requests(group):
                yield from (f"  {doubt}" for doubt in backend.check(requests))
        except StudyError as error:
            refusals.append(f"{first.name}: {error}")
        for work in group:
            if len(group) > 1:
                yield f"  in {work.study.folder.name}:"
            for condition in work.versions:
                yield from _describe_condition(work, condition, backend)
            if work.requests:
                yield from backend.describe(work.requests[0])
    yield _describe_total(checked)
    if refusals:
        raise StudyError("\n".join(refusals))


def _backend(work: Workload) -> Backend:
    return backend_of(work.model, work.study.folder, work.study.env)


def _with_prices(backend: Backend, requests: Sequence[Request]) -> Backend:
    """Have a back end learn its prices, asking its server where the settings have none."""
    if requests and backend.is_paid and backend.price(1, 1) is None:
        with suppress(StudyError):  # the run itself says what is wrong
            backend.check(requests)
    return backend


def _estimate(
    requests: Sequence[Request], backend: Backend, seen_tokens: float | None = None
) -> PriceEstimate | None:
    """Estimate the requests, from the mean length of replies so far. None with no known price."""
    cap = backend.model.max_tokens
    length = min(seen_tokens or GUESSED_REPLY_TOKENS, cap)
    prompt_tokens = sum(len(request.prompt) for request in requests) / CHARACTERS_A_TOKEN
    likely, most = (backend.price(prompt_tokens, len(requests) * n) for n in (length, cap))
    if likely is None or most is None:
        return None
    return PriceEstimate(likely, most, length, not seen_tokens)


def _estimate_condition(work: Workload, condition: str, backend: Backend) -> PriceEstimate | None:
    requests = [request for request in work.requests if request.condition == condition]
    return _estimate(requests, backend, stored.mean_reply_tokens(work.study, work.name, condition))


def _describe_condition(work: Workload, condition: str, backend: Backend) -> Iterator[str]:
    version = work.versions[condition]
    count = sum(request.condition == condition for request in work.requests)
    sampling = work.model.sampling(condition).recorded()
    yield f"  {condition} (version {version.hash}): {counted(count, 'request')}"
    yield "    " + ", ".join(f"{name} {value}" for name, value in sampling.items())
    if file := version.spec.get("instructions"):
        yield f"    {describe_condition({'instructions': file})}"
    if condition in work.redone:
        yield f"    starts again, with another {', '.join(work.redone[condition])}"
    if not count:
        return
    estimate = _estimate_condition(work, condition, backend)
    if estimate and estimate.most:
        basis = "a guess" if estimate.is_guess else "as so far"
        length = f"{estimate.reply_tokens:,.0f} tokens a reply ({basis})"
        yield f"    about {format_dollars(estimate.likely)} at {length}"
        yield f"    at most {format_dollars(estimate.most)}, with every reply at the cap"


def _describe_total(models: Sequence[tuple[Sequence[Workload], Backend]]) -> str:
    works = [(work, backend) for group, backend in models for work in group if work.requests]
    estimates = [_estimate_condition(w, c, backend) for w, backend in works for c in w.versions]
    unpriced = {w.name for w, backend in works if backend.is_paid and backend.price(1, 1) is None}
    return _sum_up(sum(len(work.requests) for work, _ in works), estimates, unpriced)


def _sum_up(requests: int, estimates: Sequence[PriceEstimate | None], unpriced: set[str]) -> str:
    line = f"In all: {counted(requests, 'request')}"
    if most := sum(estimate.most for estimate in estimates if estimate):
        likely = sum(estimate.likely for estimate in estimates if estimate)
        line += f", about {format_dollars(likely)} and at most {format_dollars(most)}"
    if unpriced:
        names = ", ".join(sorted(unpriced))
        line += f". The price of {names} is unknown: set `input_price` and `output_price`."
    return line
