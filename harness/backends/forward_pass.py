"""Measures an item by one forward pass, in which the model reads it and answers at once."""

import math
from typing import Protocol

from studydb.models.measures import ForwardPass, Measured, MeasureName
from studydb.settings.models import Model
from thinkcost.harness.backends import Session
from thinkcost.harness.backends.local import Drafts, explained, shared_length
from thinkcost.harness.parsing.tokenizer import Tokenizer
from thinkcost.harness.parsing.traces import CHANNEL, MESSAGE


class Engine(Session, Protocol):
    """A model that is loaded in this process."""

    drafts: Drafts

    def log_probs(self, texts: list[list[int]], start: int) -> list[list[float]]:
        """Give the log-probability of each text's tokens, from position `start` on."""


def measure(engine: Engine, model: Model, item: ForwardPass) -> Measured | None:
    """Give the item's measures, or None where it doesn't fit the model's context."""
    tokenizer = engine.drafts.tokenizer
    cue = _up_to_answer(model, tokenizer, item.prompt)
    ids = tokenizer.encode(cue)
    answers = item.letters or item.right_answers
    texts = [tokenizer.encode(f"{cue} {answer}") for answer in answers] or [ids]
    if max(map(len, texts)) >= engine.drafts.context:
        return None
    with explained("An item could not be measured"):
        at = cue.rindex(item.shown)
        # A token that straddles either end of the item belongs to it. Nothing predicts token 0.
        start = max(1, shared_length(ids, tokenizer.encode(cue[:at])))
        end = len(tokenizer.encode(cue[: at + len(item.shown)]))
        bits = [[-log_p / math.log(2) for log_p in row] for row in engine.log_probs(texts, start)]
        answer_bits = [sum(row[shared_length(ids, *texts) - start :]) for row in bits]
        values: dict[MeasureName, float] = {"surprisal": sum(bits[0][: end - start])}
        if item.letters:
            values["option_entropy"] = _entropy(answer_bits)
        elif item.right_answers:
            values["answer_surprisal"] = min(answer_bits)
        return Measured(
            condition=item.condition,
            item_version=item.item_version,
            values=values,
            template=tokenizer.template_digest,
            precision=engine.drafts.precision,
        )


def _up_to_answer(model: Model, tokenizer: Tokenizer, prompt: str) -> str:
    """Frame the prompt, and begin the reply with an empty trace and `Answer:`."""
    text = tokenizer.render(prompt, model.sampling(model.main).effort, thinking=False)
    if model.trace == "harmony":
        text += f"{CHANNEL}final{MESSAGE}"
    elif model.trace == "think" and not tokenizer.can_switch_thinking_off:
        opener, closer = model.think_tags
        if not tokenizer.opens_trace:
            text += f"{opener}\n"
        text += f"\n{closer}\n\n"
    return f"{text}Answer:"


def _entropy(surprisals: list[float]) -> float:
    """Give the entropy of the options, once their probabilities are scaled to add up to 1."""
    weights = [2 ** (min(surprisals) - bits) for bits in surprisals]
    return sum(w / sum(weights) * math.log2(sum(weights) / w) for w in weights if w > 1e-300)
