"""What the two engines in this process share: prompts as ids, the cap and the thinking budget."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import takewhile

from studydb.errors import StudyError
from studydb.models.panel import Request
from studydb.models.replies import one_line
from studydb.models.samples import Reply
from studydb.settings.models import Model, Sampling
from thinkcost.harness.backends import Outcome
from thinkcost.harness.parsing.tokenizer import Tokenizer

# Written after a trace that the budget closed. Without it, a model that was cut off in mid-sentence
# may go on reasoning where nothing is counted, or write the user's next message.
ANSWER_CUE = "\n\nAnswer:"


def check_conditions(model: Model, tokenizer: Tokenizer, samplings: Mapping[str, Sampling]) -> None:
    """Refuse a condition that the model's template or markers can't bring about."""
    for name, sampling in samplings.items():
        if sampling.effort and tokenizer.render("", "low") == tokenizer.render("", "high"):
            raise StudyError(
                f"`{name}` has {sampling.effort} effort, but the chat template of {model.hub_id} "
                "has no levels of effort."
            )
        if sampling.thinking is False and not tokenizer.can_switch_thinking_off:
            raise StudyError(
                f"`{name}` switches thinking off, but the chat template of {model.hub_id} "
                "has no such switch."
            )
        if sampling.thinking_budget and (model.trace != "think" or not tokenizer.think_tags):
            raise StudyError(
                f"`{name}` has a thinking budget, which needs a trace between <think> and "
                f"</think>, each of them one token. That of {model.hub_id} isn't marked so."
            )


class Draft:
    """A reply that is being written. It keeps to the cap, the context and the thinking budget."""

    def __init__(
        self, request: Request, prompt_ids: list[int], context: int, tokenizer: Tokenizer
    ) -> None:
        self.request, self.prompt_ids = request, prompt_ids
        self.ids: list[int] = []
        self._end = min(len(prompt_ids) + request.sampling.max_tokens, context)
        self._tags = tokenizer.think_tags
        self._is_thinking = tokenizer.ends_with_opener(prompt_ids)
        # With thinking off, a trace that the model opens all the same is closed at once.
        self._budget = 0 if request.sampling.thinking is False else request.sampling.thinking_budget
        self._tokenizer = tokenizer
        self._forced: list[int] = []
        if self._tags and request.sampling.thinking_budget and not self._is_thinking:
            self._forced = [self._tags[0]]  # or the model might think where no budget counts
        self._answer_start: int | None = None  # where the model goes on after the cue

    def __len__(self) -> int:
        return len(self.prompt_ids) + len(self.ids)

    @property
    def room(self) -> int:
        """Tokens left under the cap and the context."""
        return self._end - len(self)

    def add(self, token: int) -> int:
        """Give the token that was added: this one, unless the budget puts another in its place."""
        if self._tags and self._budget is not None:
            opener, closer = self._tags
            if self._is_thinking and self._budget == 0 and token != closer:
                self._close_trace(closer)
            elif self._has_answered() and self._tokenizer.end_id is not None:
                token = self._tokenizer.end_id
            if self._forced:
                token = self._forced.pop(0)
            if token in self._tags:
                self._is_thinking = token == opener
            elif self._is_thinking:
                self._budget -= 1
        self.ids.append(token)
        return token

    def _close_trace(self, closer: int) -> None:
        self._forced = [closer]
        if self.request.sampling.thinking_budget:
            self._forced += self._tokenizer.encode(ANSWER_CUE)
            self._answer_start = len(self.ids) + len(self._forced)

    def _has_answered(self) -> bool:
        """Say whether a cut reply has ended its answer's line. Beyond it, it might think on."""
        if self._answer_start is None:
            return False
        return "\n" in self._tokenizer.decode(self.ids[self._answer_start :]).lstrip()


class Drafts:
    """Turns requests into drafts, and finished drafts into outcomes."""

    def __init__(self, tokenizer: Tokenizer, context: int, precision: str) -> None:
        self.tokenizer, self.context, self.precision = tokenizer, context, precision
        # An item's prompt is encoded once for all its runs.
        self._ids = lru_cache(4096)(lambda *asked: tokenizer.encode(tokenizer.render(*asked)))
        self._ended: list[Outcome] = []

    def begin(self, request: Request) -> Draft | None:
        """Start a draft. Where the prompt fills the context, end the request with an error."""
        sampling = request.sampling
        ids = self._ids(request.prompt, sampling.effort, sampling.thinking is not False)
        if len(ids) < self.context:
            return Draft(request, ids, self.context, self.tokenizer)
        error = f"The prompt's {len(ids)} tokens fill the model's context."
        self._ended.append(Outcome(request, Reply(error=error)))
        return None

    def end(self, draft: Draft, finish: str) -> None:
        reply = Reply(
            prompt_ids=draft.prompt_ids,
            ids=draft.ids,
            finish=finish,
            template=self.tokenizer.template_digest,
            precision=self.precision,
        )
        self._ended.append(Outcome(draft.request, reply))

    def take_ended(self) -> list[Outcome]:
        ended, self._ended = self._ended, []
        return ended


def shared_length(*rows: Sequence[object]) -> int:
    """Count the ids or characters that all the rows begin with."""
    columns = zip(*rows, strict=False)
    return sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, columns))


def precision_name(dtype: object) -> str:
    return str(dtype).removeprefix("torch.")


@contextmanager
def explained(doing: str) -> Iterator[None]:
    """Turn an engine's error into one line. Most come from its options, the hub or memory."""
    try:
        yield
    except StudyError:
        raise
    except Exception as error:
        raise StudyError(f"{doing}: {one_line(error) or type(error).__name__}") from error
