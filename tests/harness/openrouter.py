"""A stand-in for OpenRouter, on loopback. Its traces are filler, and it bills no one.

It filters endpoints as OpenRouter does, streams, sends errors inside an HTTP 200, and keeps a bill.
Its closed models summarise their thinking, and some think only if asked.
Its endpoints are made up. Given a validator from OpenRouter's OpenAPI file, it applies that too.
"""

import argparse
import functools
import json
import os
import random
import threading
import time
import zlib
from collections import Counter
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path

from studydb.settings.presets import PRESETS, find_preset
from tests.harness.makers import CLOSED, SUMMARY
from tests.harness.server import DONE, chunks, completion, event, stand_in

KEY = "sk-or-stand-in"
DATA = Path(
    os.environ.get("OPENROUTER_DATA") or Path(__file__).parents[3] / "shared/data/openrouter"
)
SAMPLING = {
    *("temperature", "top_p", "top_k", "min_p", "seed", "max_tokens", "reasoning"),
    *("repetition_penalty", "presence_penalty", "frequency_penalty"),
}
FIELDS = {*SAMPLING, "model", "messages", "stream", "stream_options", "provider"}
TROUBLES = ("cut", "stall", "429", "429 inside", "502 inside", "aborted")
HYBRIDS = ("qwen/qwen3-32b", "z-ai/glm-4.5-air")  # their thinking can be switched off


def endpoint(tag, quantization, cap, price, lacks=(), context=131_072):
    return {
        "tag": tag,
        "provider_name": tag.partition("/")[0].title(),
        "quantization": quantization,
        "context_length": context,
        "max_completion_tokens": cap,
        "pricing": {"prompt": f"{price / 4e6:.10f}", "completion": f"{price / 1e6:.10f}"},
        "supported_parameters": sorted(SAMPLING - set(lacks)),
    }


def made_up_endpoints():
    """For each model: none takes every field and the default cap, and each is best at something."""
    listed = [
        endpoint("cheap/fp4", "fp4", None, 0.1, ["min_p", "seed"]),
        endpoint("short/fp32", "fp32", 4096, 0.5),
        endpoint("plain/bf16", "bf16", 65_536, 0.4, ["top_k", "min_p", "repetition_penalty"]),
        endpoint("sound/fp8", "fp8", 16_384, 0.8, ["min_p"]),
        endpoint("vague", "unknown", None, 0.2, ["min_p"], context=40_960),
    ]
    found = {preset.openrouter_id: listed for preset in PRESETS if preset.openrouter_id}
    for model, closed in CLOSED.items():
        lacks = SAMPLING - {"max_tokens", "reasoning", *closed.lists}
        found[model] = [endpoint(closed.maker, "unknown", 65_536, closed.price, lacks, 400_000)]
    return found


def read_endpoints(path):
    """From a file with one of OpenRouter's listings on each line."""
    listings = (json.loads(line)["data"] for line in Path(path).read_text().splitlines())
    return {listing["id"]: listing["endpoints"] for listing in listings}


@functools.cache
def schema(name):
    """A validator from the OpenAPI file, which the project can't ship; none without the file."""
    if not (DATA / "openapi.yaml").exists():
        return None
    import jsonschema

    root = {"$ref": f"#/components/schemas/{name}", "components": _components()}
    return jsonschema.Draft202012Validator(root)


@functools.cache
def _components():
    import yaml

    return yaml.load((DATA / "openapi.yaml").read_bytes(), yaml.CSafeLoader)["components"]


def _error(code, message):
    return {"error": {"code": code, "message": message}}


class OpenRouter:
    """`troubles` gives the share of requests that meet each of TROUBLES.

    After a hundred requests it is down for `outage_s`, from the next request on.
    """

    def __init__(self, server, endpoints):
        self.server, self.url = server, server.url
        self.env = {"OPENROUTER_API_URL": server.url, "OPENROUTER_API_KEY": KEY}
        self.endpoints, self.troubles, self.seconds_a_reply = endpoints, {}, 0
        self.validator = None
        self.outage_s, self._down_until = 0, 0
        self.bill, self.met = {}, Counter()  # dollars by generation; troubles by kind
        self._ids, self._random, self._valid = count(), random.Random(0), set()
        self._validating = threading.Lock()
        server.answer, server.other, server.key = self._chat, self._other, KEY

    @property
    def billed(self):
        return sum(self.bill.values())

    def _other(self, path, _body):
        route, _, query = path.removeprefix("/v1/").partition("?id=")
        model = route.partition("/")[2].removesuffix("/endpoints")
        if time.monotonic() < self._down_until:
            return 503, _error(503, "Down"), {}
        if route == "generation" and query in self.bill:
            return {"data": {"id": query, "total_cost": self.bill[query], "is_byok": False}}
        if model not in self.endpoints:
            return 404, _error(404, "Not found"), {}
        if route == f"models/{model}/endpoints":
            return {"data": {"id": model, "endpoints": self.endpoints[model]}}
        return {"data": _about(model)}

    def _chat(self, body):
        if self.outage_s and not self._down_until and self.met.total() >= 100:
            self._down_until = time.monotonic() + self.outage_s
        if time.monotonic() < self._down_until:
            self.met["outage"] += 1
            return 503, _error(503, "Down"), {}
        if fault := self._fault(body):
            return 400, _error(400, fault), {}
        if not (served := next(filter(lambda e: _takes(e, body), self._named(body)), None)):
            return 404, _error(404, "No endpoints found that can handle the parameters."), {}
        shares = self.troubles | {None: max(0, 1 - sum(self.troubles.values()))}
        [trouble] = self._random.choices(list(shares), list(shares.values()))
        self.met[trouble] += 1
        if trouble == "429":
            return 429, _error(429, "Rate limited upstream"), {}
        if trouble == "429 inside":
            return _error(429, "Rate limited upstream")
        whole = self._complete(body, served, "aborted" if trouble == "aborted" else "stop")
        self.bill[whole["id"]] = whole["usage"]["cost"]  # in full, whatever becomes of the reply
        if not body.get("stream"):
            time.sleep(self.seconds_a_reply)
            return whole
        return self._stream(whole, trouble)

    def _fault(self, body):
        if unknown := body.keys() - FIELDS:
            return f"{min(unknown)} is no field of a request"
        if body.get("model") not in self.endpoints:
            return "No such model"
        if body.get("reasoning") == {"effort": "none"} and _is_mandatory(body["model"]):
            return "Reasoning is mandatory for this model"
        # Validating is slow, and requests that differ only in their words and seed fare alike.
        shape = json.dumps(body | {"messages": len(body["messages"]), "seed": 0})
        with self._validating:
            if shape not in self._valid and self.validator:
                for error in self.validator.iter_errors(body):
                    return f"{error.json_path}: {error.message[:200]}"
            self._valid.add(shape)
        return None

    def _named(self, body):
        listed, wishes = self.endpoints[body["model"]], body.get("provider") or {}
        order = wishes.get("order", [])
        named = [e for e in listed if {e["tag"], e["tag"].partition("/")[0]} & set(order)]
        return named + (listed if wishes.get("allow_fallbacks", True) else [])

    def _complete(self, body, served, finish):
        prompt = body["messages"][0]["content"]
        mark = zlib.crc32(prompt.encode())
        words = 30 + mark % 200 + (self._random.randrange(60) if body.get("temperature") else 0)
        filler, answer = "hmm" + " word" * words, f"Answer: {'AB'[mark % 2]}"
        is_thinking = _thinks(body["model"]) and body.get("reasoning") != {"effort": "none"}
        text = {"content": answer, "reasoning": filler} if is_thinking else {}
        thought = words + 1 if is_thinking else 0
        if closed := CLOSED.get(body["model"]):
            words = thought = closed.thinking_tokens(prompt, is_thinking and "reasoning" in body)
            text = {"content": answer} | (_summary(closed) if thought else {})
        counts = {"prompt": len(prompt) // 4, "completion": words + 6}
        usage = {f"{kind}_tokens": tokens for kind, tokens in counts.items()} | {
            "total_tokens": sum(counts.values()),
            "completion_tokens_details": {"reasoning_tokens": thought},
            "cost": sum(float(served["pricing"][kind]) * n for kind, n in counts.items()),
        }
        top = {"id": f"gen-{next(self._ids)}", "provider": served["provider_name"]}
        top |= {"model": body["model"], "created": 0, "object": "chat.completion.chunk"}
        return completion(
            **text or {"content": f"{filler}\n{answer}"}, finish=finish, usage=usage, top=top
        )

    def _stream(self, whole, trouble):
        pieces = list(chunks(whole))
        yield b": OPENROUTER PROCESSING\n\n"
        for piece in islice(pieces, 2 if trouble in ("cut", "stall", "502 inside") else None):
            time.sleep(self.seconds_a_reply / len(pieces))
            yield event(piece)
        if trouble == "cut":
            raise ConnectionError
        while trouble == "stall":
            time.sleep(0.05)
            yield b": OPENROUTER PROCESSING\n\n"
        if trouble == "502 inside":
            ended = {"choices": [{"index": 0, "delta": {}, "finish_reason": "error"}]}
            yield event(pieces[0] | ended | _error(502, "The provider went away"))
        yield DONE


def _thinks(model):
    return model != "deepseek/deepseek-chat"


def _is_mandatory(model):
    return model not in HYBRIDS and not (model in CLOSED and CLOSED[model].must_be_asked)


def _about(model):
    preset, reasoning = find_preset(model), {"mandatory": _is_mandatory(model)}
    if closed := CLOSED.get(model):
        efforts = ["high", "low"] if closed.maker == "google" else ["high", "medium", "low"]
        reasoning |= {"default_enabled": not closed.must_be_asked, "supported_efforts": efforts}
    about = {"id": model, "hugging_face_id": preset and preset.hub_id}
    return about | {"reasoning": reasoning} if _thinks(model) else about


def _summary(closed):
    """Only OpenAI's is labelled as one."""
    detail = {"type": "reasoning.text", "text": SUMMARY}
    if closed.maker == "openai":
        detail = {"type": "reasoning.summary", "summary": SUMMARY}
    return {"reasoning": SUMMARY, "reasoning_details": [detail | {"format": closed.format}]}


def _takes(endpoint, body):
    """A field counts even at the value that switches it off."""
    cap, prompt = body.get("max_tokens", 0), len(body["messages"][0]["content"]) // 4
    if (
        cap > (endpoint["max_completion_tokens"] or cap)
        or prompt + cap > endpoint["context_length"]
    ):
        return False
    is_strict = (body.get("provider") or {}).get("require_parameters")
    return not is_strict or body.keys() & SAMPLING <= set(endpoint["supported_parameters"])


@contextmanager
def openrouter(endpoints=None, port=0):
    with stand_in(port=port) as server:
        yield OpenRouter(server, endpoints or made_up_endpoints())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8901)
    parser.add_argument("--endpoints", help="JSON Lines, with one real listing on each line")
    parser.add_argument("--seconds", type=float, default=0.5, help="that a reply takes")
    parser.add_argument("--trouble", type=float, default=0, help="the share of requests that fail")
    parser.add_argument("--outage", type=float, default=0, help="seconds, after 100 requests")
    given = parser.parse_args()
    with openrouter(given.endpoints and read_endpoints(given.endpoints), given.port) as router:
        router.seconds_a_reply = given.seconds
        router.validator, router.outage_s = schema("ChatRequest"), given.outage
        router.troubles = dict.fromkeys(TROUBLES, given.trouble / len(TROUBLES))
        print(*(f"export {name}={value}" for name, value in router.env.items()), sep="\n")
        print(f"# Checked against the OpenAPI file: {'yes' if router.validator else 'no'}")
        print("# Ctrl-C shows the bill.", flush=True)
        try:
            threading.Event().wait()
        except KeyboardInterrupt:
            troubles = {kind: n for kind, n in router.met.items() if kind}
            print(f"# Billed ${router.billed:.4f} for {len(router.bill)} attempts. {troubles}")


if __name__ == "__main__":
    main()
