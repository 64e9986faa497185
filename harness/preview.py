"""What a run would ask and cost, and whether it could, without spending anything."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from studydb.errors import StudyError
from studydb.models import stored
from studydb.models.conditions import describe_condition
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
    """Dollars for a condition's pending requests."""

    likely: float
    most: float  # with every reply at the cap
    reply_tokens: float
    is_guess: bool


def describe_price(works: Sequence[Workload]) -> str:
    """Say in a line how many requests are pending, and what they should cost."""
    return _describe_total([(group, _priced_backend(group)) for group in by_model(works)])


def is_paid(works: Sequence[Workload]) -> bool:
    """Say whether a provider may bill for any of the pending requests."""
    return any(work.requests and _backend(work).is_paid for work in works)


def preview(works: Sequence[Workload]) -> Iterator[str]:
    """Give lines to show. After the last, it raises if a run would refuse some model."""
    checked, refusals = [], []
    for group in by_model(works):
        first, backend = group[0], _backend(group[0])
        checked.append((group, backend))
        yield f"{first.name}: {first.model.hub_id} through {first.model.backend}"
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


def _priced_backend(group: Sequence[Workload]) -> Backend:
    """Give a back end that knows its prices, asking its server where the settings have none."""
    backend, requests = _backend(group[0]), pending_requests(group)
    if requests and backend.is_paid and backend.price(1, 1) is None:
        with suppress(StudyError):  # the run itself says what is wrong
            backend.check(requests)
    return backend


def _estimate(work: Workload, condition: str, backend: Backend) -> PriceEstimate | None:
    """Estimate a condition's pending requests. None where no price is known."""
    seen, cap = stored.mean_reply_tokens(work.study, work.name, condition), work.model.max_tokens
    length = min(seen or GUESSED_REPLY_TOKENS, cap)
    prompts = [len(request.prompt) for request in work.requests if request.condition == condition]
    likely, most = (
        backend.price(sum(prompts) / CHARACTERS_A_TOKEN, len(prompts) * tokens)
        for tokens in (length, cap)
    )
    return None if likely is None or most is None else PriceEstimate(likely, most, length, not seen)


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
    estimate = _estimate(work, condition, backend)
    if estimate and estimate.most:
        basis = "a guess" if estimate.is_guess else "as so far"
        length = f"{estimate.reply_tokens:,.0f} tokens a reply ({basis})"
        yield f"    about {format_dollars(estimate.likely)} at {length}"
        yield f"    at most {format_dollars(estimate.most)}, with every reply at the cap"


def _describe_total(models: Sequence[tuple[Sequence[Workload], Backend]]) -> str:
    works = [(work, backend) for group, backend in models for work in group if work.requests]
    estimates = [_estimate(work, c, backend) for work, backend in works for c in work.versions]
    line = f"In all: {counted(sum(len(work.requests) for work, _ in works), 'request')}"
    if most := sum(estimate.most for estimate in estimates if estimate):
        likely = sum(estimate.likely for estimate in estimates if estimate)
        line += f", about {format_dollars(likely)} and at most {format_dollars(most)}"
    unpriced = {w.name for w, backend in works if backend.is_paid and backend.price(1, 1) is None}
    if unpriced:
        names = ", ".join(sorted(unpriced))
        line += f". The price of {names} is unknown: set `input_price` and `output_price`."
    return line
