"""Any server with OpenAI's chat completions: vLLM's, llama.cpp, Ollama, OpenRouter."""

import threading
from contextlib import suppress
from itertools import cycle
from queue import Empty, SimpleQueue
from typing import Any

import openai
from pydantic import ValidationError

from studydb.errors import StudyError
from studydb.models.panel import Request
from studydb.settings.models import Model
from thinkcost.harness.backends import Outcome
from thinkcost.harness.parsing.replies import Completion, Reply, fault_message, one_line

_REQUESTS_A_CLIENT = 16  # a client looks through all its connections at every request
# What every further request would meet too. A 429 arrives here only when the retries are spent.
# A 403 is not among them: OpenRouter gives it for a single prompt that a moderator flags.
_REFUSALS = {
    401: "refused the key",
    402: "says that there is no credit left",
    404: "doesn't serve this model with these settings",
    429: "takes no more requests for now",
}


class OpenAI:
    def __init__(self, model: Model, key: str | None) -> None:
        if model.key_name and not (key and key.isascii() and key.isprintable()):
            raise StudyError(f"Put the key for {model.url} in .env, as {model.key_name}=...")
        self.capacity = model.concurrency
        self._model, self._key = model, key
        # A client backs off between its retries, and waits as long as Retry-After says.
        self._clients = [
            openai.OpenAI(
                base_url=model.url,
                api_key=key or "none",  # or it would send OPENAI_API_KEY to whoever this is
                max_retries=model.retries,
                timeout=openai.Timeout(model.timeout_s, connect=30),
            )
            for _ in range(0, model.concurrency, _REQUESTS_A_CLIENT)
        ]
        self._in_turn = cycle(self._clients)
        self._done: SimpleQueue[Outcome | Exception] = SimpleQueue()
        self._check_address()

    def submit(self, request: Request) -> None:
        # A daemon, unlike a pool's thread, doesn't hold up Ctrl-C until its reply comes.
        threading.Thread(
            target=self._work, args=(next(self._in_turn), request), daemon=True
        ).start()

    def collect(self) -> list[Outcome]:
        done: list[Outcome] = []
        with suppress(Empty):
            while True:
                outcome = self._done.get(block=not done, timeout=0.5)
                if isinstance(outcome, Exception):
                    raise outcome
                done.append(outcome)
        return done

    def close(self) -> None:
        for client in self._clients:
            client.close()

    def _check_address(self) -> None:
        """A mistyped address shouldn't take a minute of retries. Any answer at all will do."""
        try:
            self._clients[0].with_options(max_retries=0, timeout=10).get("/models", cast_to=bytes)
        except (openai.APIStatusError, openai.APITimeoutError):
            pass
        except openai.APIConnectionError as error:
            raise self._unreachable(error) from error

    def _work(self, client: openai.OpenAI, request: Request) -> None:
        try:
            self._done.put(Outcome(request, self._ask(client, request)))
        except Exception as error:  # or the runner would wait for this request for ever
            self._done.put(error)

    def _ask(self, client: openai.OpenAI, request: Request) -> Reply | StudyError:
        try:
            raw = client.post(
                "/chat/completions", body=request_body(self._model, request), cast_to=bytes
            )
        except openai.APIStatusError as error:
            said = self._without_key(fault_message(error.body or error.message))
            body = self._without_key(error.response.text)
            failed = Reply(body=body, error=f"HTTP {error.status_code}: {said}")
            return self._refusal(error.status_code, said) or failed
        except openai.APITimeoutError:
            return Reply(error=f"No reply within {self._model.timeout_s:g} s.")
        except openai.APIConnectionError as error:
            return self._unreachable(error)
        reply = Reply(body=raw.decode(errors="replace"))
        with suppress(ValidationError):
            fault = Completion.model_validate_json(raw).fault if b'"error"' in raw else None
            if isinstance(fault, dict) and fault.get("code") in (401, 402):
                return (
                    self._refusal(fault["code"], self._without_key(fault_message(fault))) or reply
                )
        return reply

    def _refusal(self, status: int, said: str) -> StudyError | None:
        if status not in _REFUSALS:
            return None
        return StudyError(f"{self._model.url} {_REFUSALS[status]} (HTTP {status}): {said}")

    def _unreachable(self, error: Exception) -> StudyError:
        return StudyError(
            f"{self._model.url} can't be reached: {one_line(error.__cause__ or error)}"
        )

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if self._key else text


def request_body(model: Model, request: Request) -> dict[str, Any]:
    """Has every sampling field, because servers fill a missing one with a default of their own."""
    effort = request.sampling.effort
    body: dict[str, Any] = {
        "model": model.served_id,
        "messages": [{"role": "user", "content": request.prompt}],
        "seed": request.seed,
        **request.sampling.fields(),
    }
    if model.provider:
        pin = {"order": [model.provider], "allow_fallbacks": False, "require_parameters": True}
        body["provider"] = pin
        if effort:
            body["reasoning"] = {"effort": effort}
    else:
        body["return_token_ids"] = True
        # llama.cpp would otherwise apply the temperature last, and a repeat penalty of its own.
        body["samplers"] = ["temperature", "min_p", "top_k", "top_p"]
        if effort:
            body["reasoning_effort"] = effort
            body["chat_template_kwargs"] = {"reasoning_effort": effort}
    return {name: value for name, value in body.items() if name not in model.omit} | model.options
