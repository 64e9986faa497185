"""What a run would ask and cost, and whether it could, without spending anything."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from studydb.errors import StudyError
from studydb.models import stored
from studydb.models.conditions import describe_condition
from studydb.models.panel import samplings_of
from studydb.models.samples import Workload
from studydb.phrases import counted
from studydb.settings.models import ServerModel
from studydb.study import Study
from thinkcost.harness.backends import engines
from thinkcost.harness.backends.server.billing import price
from thinkcost.harness.backends.server.connection import Address, Unreachable
from thinkcost.harness.backends.server.dialect import Dialect, check_conditions, request_body
from thinkcost.harness.backends.server.probe import caveats, probe
from thinkcost.harness.budget import CHARACTERS_A_TOKEN, GUESSED_REPLY_TOKENS
from thinkcost.harness.parsing.tokenizer import Tokenizer
from thinkcost.harness.summary import format_dollars

UNCHECKED = Dialect("this server", no_thinking_off=None, no_budget=None)


@dataclass(frozen=True)
class Price:
    """Dollars for a condition's pending requests."""

    likely: float
    most: float  # with every reply at the cap
    reply_tokens: float
    is_guess: bool


def estimate(
    study: Study, work: Workload, condition: str, dialect: Dialect = UNCHECKED
) -> Price | None:
    """None where no price is known."""
    seen, cap = stored.mean_reply_tokens(study, work.name, condition), work.model.max_tokens
    length = min(seen or GUESSED_REPLY_TOKENS, cap)
    prompts = [len(request.prompt) for request in work.requests if request.condition == condition]
    likely, most = (
        price(work.model, dialect, sum(prompts) / CHARACTERS_A_TOKEN, len(prompts) * tokens)
        for tokens in (length, cap)
    )
    return None if likely is None or most is None else Price(likely, most, length, not seen)


def describe_total(requests: int, estimates: Sequence[Price]) -> str:
    likely, most = sum(e.likely for e in estimates), sum(e.most for e in estimates)
    dollars = f", about {format_dollars(likely)} and at most {format_dollars(most)}"
    return f"In all: {counted(requests, 'request')}{dollars if most else ''}"


def preview(study: Study, works: Sequence[Workload]) -> Iterator[str]:
    """Lines to show. After the last, it raises if a run would refuse some model."""
    estimates, refusals = [], []
    for work in works:
        yield f"{work.name}: {work.model.hub_id} through {work.model.backend}"
        dialect = UNCHECKED
        try:
            dialect, remarks = _check(study, work)
            yield from (f"  {remark}" for remark in remarks)
        except StudyError as error:
            refusals.append(f"{work.name}: {error}")
        for condition, version in work.versions.items():
            count = sum(request.condition == condition for request in work.requests)
            sampling = work.model.sampling(condition).model_dump(exclude_none=True)
            yield f"  {condition} (version {version.hash}): {counted(count, 'request')}"
            yield "    " + ", ".join(f"{name} {value}" for name, value in sampling.items())
            if file := version.spec.get("instructions"):
                yield f"    {describe_condition({'instructions': file})}"
            if condition in work.redone:
                yield f"    starts again, with another {', '.join(work.redone[condition])}"
            if count and (cost := estimate(study, work, condition, dialect)):
                estimates.append(cost)
                basis = "a guess" if cost.is_guess else "as so far"
                length = f"{cost.reply_tokens:,.0f} tokens a reply ({basis})"
                yield f"    about {format_dollars(cost.likely)} at {length}"
                yield f"    at most {format_dollars(cost.most)}, with every reply at the cap"
            elif count and isinstance(work.model, ServerModel) and work.model.key_name:
                yield "    price unknown and left out: set `input_price` and `output_price`"
        if work.requests:
            yield from _first_request(study, work, dialect)
    yield describe_total(sum(len(work.requests) for work in works), estimates)
    if refusals:
        raise StudyError("\n".join(refusals))


def _check(study: Study, work: Workload) -> tuple[Dialect, list[str]]:
    """What is out of reach from here is no refusal: a job may run it elsewhere."""
    model = work.model
    if not work.requests:
        return UNCHECKED, []
    try:
        if not isinstance(model, ServerModel):
            engines.check_conditions(model, study.folder, work.requests)
            return UNCHECKED, []
        check_conditions(model, UNCHECKED, samplings_of(work.requests))
        address = Address.of(model, study.env)
        dialect = probe(model, address, work.requests)
    except (engines.NoTokenizer, Unreachable) as error:
        return UNCHECKED, [f"its conditions were not checked. {error}"]
    no_key = [f".env has no {model.key_name} yet."] if model.key_name and not address.key else []
    return dialect, [*no_key, *caveats(model, dialect, work.requests)]


def _first_request(study: Study, work: Workload, dialect: Dialect) -> Iterator[str]:
    model, first = work.model, work.requests[0]
    text, form = first.prompt, "the message, which the chat template then frames"
    if not isinstance(model, ServerModel):
        with suppress(StudyError):  # the model's files may be on a cluster only
            thinking = first.sampling.thinking is not False
            text = Tokenizer(model, study.folder).render(text, first.sampling.effort, thinking)
            form = "as the model reads it"
    yield f"--- item {first.item_id}: {form} ---\n{text}\n---"
    if isinstance(model, ServerModel):
        fields = {k: v for k, v in request_body(model, dialect, first).items() if k != "messages"}
        yield f"  sent to {Address.of(model, study.env).url} with {json.dumps(fields)}"
