"""Stand-ins for closed models, and for their makers' own OpenAI-style addresses, on loopback.

They follow the makers' SDKs and documentation. None has been compared with the live service.
"""

import zlib
from contextlib import contextmanager
from dataclasses import dataclass

from tests.harness.server import completion, stand_in, streamed

SUMMARY = "Weighing the two stories, the second one fits."
_OPENAI_FIELDS = {
    *("model", "messages", "stream", "stream_options", "seed", "reasoning_effort"),
    *("max_tokens", "max_completion_tokens", "temperature", "top_p"),
    *("presence_penalty", "frequency_penalty"),
}


@dataclass(frozen=True)
class Closed:
    maker: str
    format: str  # OpenRouter's label for its thinking
    lists: tuple[str, ...]  # on OpenRouter. A temperature has no effect, even where it is listed
    price: float  # dollars a million generated tokens; the prompt's cost a quarter of that
    must_be_asked: bool = False
    step: int = 1
    skips_easy_items: bool = False

    def thinking_tokens(self, prompt, is_asked=True):
        need = difficulty(prompt)
        if (self.must_be_asked and not is_asked) or (self.skips_easy_items and need < 400):
            return 0
        return need // self.step * self.step


CLOSED = {
    "openai/gpt-5": Closed("openai", "openai-responses-v1", ("seed",), 10, step=64),
    "openai/gpt-5.4": Closed("openai", "openai-responses-v1", ("seed",), 15, True, 64),
    "anthropic/claude-opus-4.8": Closed(
        "anthropic", "anthropic-claude-v1", ("temperature",), 25, True, skips_easy_items=True
    ),
    "google/gemini-3.6-flash": Closed(
        "google", "google-gemini-v1", ("temperature", "top_p", "seed"), 3
    ),
}


def difficulty(prompt):
    """From 200 to 2,199, by the prompt alone."""
    return 200 + zlib.crc32(prompt.encode()) % 2000


def _refusal(maker, body):
    """What the maker says of a request that it won't take."""
    known = _OPENAI_FIELDS
    if maker == "google":
        known = known - {"seed", "presence_penalty", "frequency_penalty"}
    if maker == "anthropic":  # it ignores what it doesn't know
        return "temperature" in body and "`temperature` is deprecated for this model."
    if unknown := body.keys() - known:
        if maker == "google":
            return (
                f'Invalid JSON payload received. Unknown name "{min(unknown)}": Cannot find field.'
            )
        return f"Unknown parameter: '{min(unknown)}'."
    if maker == "openai" and "max_tokens" in body:
        return (
            "Unsupported parameter: 'max_tokens' is not supported with this model. "
            "Use 'max_completion_tokens' instead."
        )
    sampling = body.keys() & {"temperature", "top_p", "presence_penalty", "frequency_penalty"}
    if maker == "openai" and sampling:
        return f"Unsupported parameter: '{min(sampling)}' is not supported with this model."
    return None


@contextmanager
def maker_of(model_id):
    """The maker's own address. It answers to any name, and keeps its bill in `server.bills`."""
    closed = CLOSED[model_id]

    def answer(body):
        if message := _refusal(closed.maker, body):
            error = {"error": {"message": message}}
            return 400, [error] if closed.maker == "google" else error, {}
        prompt = body["messages"][0]["content"]
        read, thought = len(prompt) // 4, closed.thinking_tokens(prompt, "reasoning_effort" in body)
        bills.append((read / 4 + thought + 4) * closed.price / 1e6)
        usage = {"prompt_tokens": read, "completion_tokens": thought + 4}
        usage["total_tokens"] = read + thought + 4
        if closed.maker == "openai":
            usage["completion_tokens_details"] = {"reasoning_tokens": thought}
        elif closed.maker == "google":
            usage["completion_tokens"] = 4
        whole = completion(usage=usage)
        if not body.get("stream"):
            return whole
        has_usage = body.get("stream_options", {}).get("include_usage")
        return streamed(whole if has_usage else whole | {"usage": None})

    bills = []
    with stand_in(answer) as server:
        server.bills = bills
        yield server
