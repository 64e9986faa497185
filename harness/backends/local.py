"""What the two engines in this process share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

from studydb.errors import StudyError
from studydb.models.panel import Request
from thinkcost.harness.backends import Outcome
from thinkcost.harness.parsing.replies import Reply, one_line
from thinkcost.harness.tokenizer import Tokenizer


@dataclass(frozen=True)
class Prompt:
    request: Request
    ids: list[int]
    room: int  # the cap, or what the context leaves
    template: str

    def outcome(self, ids: list[int], finish: str) -> Outcome:
        reply = Reply(prompt_ids=self.ids, ids=ids, finish=finish, template=self.template)
        return Outcome(self.request, reply)

    def too_long(self) -> Outcome:
        error = f"The prompt's {len(self.ids)} tokens fill the model's context."
        return Outcome(self.request, Reply(error=error))


class Prompter:
    """Turns requests into ids, once for all the runs of an item."""

    def __init__(self, tokenizer: Tokenizer, context: int) -> None:
        self._context, self._template = context, tokenizer.template_digest
        self._ids = lru_cache(4096)(lambda *asked: tokenizer.encode(tokenizer.render(*asked)))

    def __call__(self, request: Request) -> Prompt:
        ids = self._ids(request.prompt, request.sampling.effort)
        room = min(request.sampling.max_tokens, self._context - len(ids))
        return Prompt(request, ids, room, self._template)


@contextmanager
def explained(doing: str) -> Iterator[None]:
    """An engine fails in many ways, most of them down to its options, the hub or memory."""
    try:
        yield
    except StudyError:
        raise
    except Exception as error:
        raise StudyError(f"{doing}: {one_line(error) or type(error).__name__}") from error
