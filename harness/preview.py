"""What a run would ask and cost, without calling a model."""

import json
from collections import Counter
from contextlib import suppress

from sqlalchemy import func, select

from studydb.db.tables import sample_versions, samples
from studydb.errors import StudyError
from studydb.models.samples import Work
from studydb.study import Study
from thinkcost.harness.terminal import dollars, say
from thinkcost.harness.tokenizer import Tokenizer

GUESSED_REPLY_TOKENS = 1000  # until the condition has replies of its own
CHARACTERS_A_TOKEN = 4


def preview(study: Study, works: list[Work]) -> None:
    likely = most = 0.0
    for work in works:
        say(f"{work.name}: {work.model.hub_id} through {work.model.backend}")
        counts = Counter(request.condition for request in work.requests)
        for condition, version in work.versions.items():
            sampling = work.model.sampling(condition).model_dump(exclude_none=True)
            say(f"  {condition} (version {version.hash}): {counts[condition]} requests")
            say("    " + ", ".join(f"{name} {value}" for name, value in sampling.items()))
            if condition in work.redone:
                say(f"    starts again, with another {', '.join(work.redone[condition])}")
            if counts[condition] and (costs := _costs(study, work, condition)):
                likely, most = likely + costs[0], most + costs[1]
        if work.requests:
            _show_prompt(study, work)
    total = f"In all: {sum(len(work.requests) for work in works)} requests"
    say(f"{total}, about {dollars(likely)} and at most {dollars(most)}" if most else total)


def _costs(study: Study, work: Work, condition: str) -> tuple[float, float] | None:
    """The likely cost, and that with every reply at the cap."""
    c, cap = sample_versions.c, work.model.max_tokens
    query = select(func.avg(samples.c.generated_tokens)).join(sample_versions)
    with study.read() as db:
        seen = db.scalar(query.where(c.model == work.name, c.condition == condition))
    length = min(float(seen or GUESSED_REPLY_TOKENS), cap)
    prompts = [len(request.prompt) for request in work.requests if request.condition == condition]
    likely, most = (
        work.model.price(sum(prompts) / CHARACTERS_A_TOKEN, len(prompts) * tokens)
        for tokens in (length, cap)
    )
    if likely is None or most is None:
        if getattr(work.model, "provider", None):
            say("    cost unknown and left out: set `input_price` and `output_price`")
        return None
    basis = "as so far" if seen else "a guess"
    say(f"    about {dollars(likely)} at {length:,.0f} tokens a reply ({basis})")
    say(f"    at most {dollars(most)}, with every reply at the cap")
    return likely, most


def _show_prompt(study: Study, work: Work) -> None:
    first = work.requests[0]
    text, form = first.prompt, "the message, which the chat template then frames"
    if work.model.backend != "openai":
        with suppress(StudyError):  # the model's files may be on a cluster only
            text = Tokenizer(work.model, study.folder).render(text, first.sampling.effort)
            form = "as the model reads it"
    say(f"--- item {first.item_id}: {form} ---\n{text}\n---")
    if work.model.backend == "openai":
        from thinkcost.harness.backends.openai import request_body

        fields = {k: v for k, v in request_body(work.model, first).items() if k != "messages"}
        say(f"  sent to {work.model.url} with {json.dumps(fields)}")
