"""A model's tokenizer and chat template."""

import hashlib
import os
import re
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

from studydb.errors import StudyError
from studydb.settings.models import Model
from thinkcost.harness.parsing.replies import one_line
from thinkcost.harness.parsing.traces import CLOSER, OPENER

# Some templates write the day into the prompt. This is the day that GPT-OSS came out.
PINNED_DAY = date(2025, 8, 5)
# Qwen3, GLM and SmolLM3 have the first switch; DeepSeek and Granite the second.
THINKING_OFF = {"enable_thinking": False, "thinking": False}
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")


def locate(folder: Path, name: str) -> str:
    """A folder is named from `folder`, wherever the command is run. Anything else is an id."""
    path = folder / os.path.expanduser(name)  # noqa: PTH111  (Path's own fails on an unknown user)
    return str(path) if path.is_dir() else name


class Tokenizer:
    def __init__(self, model: Model, folder: Path) -> None:
        # torch loads with transformers. Unless told first, its threads spin while they wait for
        # each other, which makes it many times slower on cores that anything else is using.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        # Counting needs no torch, so its absence is no news.
        os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
        from transformers import AutoTokenizer

        self.name = locate(folder, model.tokenizer or model.weights or model.hub_id)
        try:
            self._inner: Any = AutoTokenizer.from_pretrained(
                self.name,
                revision=None if model.tokenizer else model.revision,
                trust_remote_code=model.trust_remote_code,
            )
        except Exception as error:  # the hub, the disk and the model's own code all have theirs
            raise StudyError(
                f"The tokenizer of {self.name} can't be loaded: {one_line(error)}"
            ) from error
        # Given only a model's config, transformers makes an empty tokenizer without complaint.
        if "Answer" not in self.decode(self.encode("Answer: A")).title():
            raise StudyError(
                f"The tokenizer of {self.name} can't be loaded: its files are missing."
            )
        self.vocabulary: dict[str, int] = self._inner.get_vocab()
        self.special_ids = {*self._inner.all_special_ids, *self._inner.added_tokens_decoder}
        self.end_id: int | None = self._inner.eos_token_id

    def encode(self, text: str) -> list[int]:
        """Adds nothing: a chat template writes its own BOS."""
        return list(self._inner.encode(text, add_special_tokens=False, verbose=False))

    def decode(self, ids: list[int]) -> str:
        return str(
            self._inner.decode(ids, skip_special_tokens=False, clean_up_tokenization_spaces=False)
        )

    def spells(self, ids: list[int], text: str) -> bool:
        """Whether `ids` hold the end of `text`, which a server gives with or without markers."""
        ending = text.strip(" \n\ufffd")[-12:]
        return ending in self.decode(ids) or ending in self.decode(
            [token for token in ids if token not in self.special_ids]
        )

    def render(self, prompt: str, effort: str | None = None, thinking: bool = True) -> str:
        """The prompt as the model reads it: one user message, framed by the chat template."""
        return str(
            self._inner.apply_chat_template(
                [{"role": "user", "content": prompt}],
                chat_template=self._template,
                add_generation_prompt=True,
                tokenize=False,
                **({"reasoning_effort": effort} if effort else {}),
                **({} if thinking else THINKING_OFF),
            )
        )

    @cached_property
    def template_digest(self) -> str:
        return hashlib.sha256(self.render("{prompt}").encode()).hexdigest()[:12]

    @cached_property
    def opens_trace(self) -> bool | None:
        """Whether the template ends the prompt with the opener. Unknown without a template."""
        return self.render("").rstrip().endswith(OPENER) if self._inner.chat_template else None

    def ends_with_opener(self, prompt_ids: list[int]) -> bool:
        return self.decode(prompt_ids[-8:]).rstrip().endswith(OPENER)

    @cached_property
    def think_tags(self) -> tuple[int, int] | None:
        """The ids of the opener and the closer, where each is one token."""
        if OPENER in self.vocabulary and CLOSER in self.vocabulary:
            return self.vocabulary[OPENER], self.vocabulary[CLOSER]
        return None

    @cached_property
    def can_switch_thinking_off(self) -> bool:
        """A template ignores a switch that it doesn't have, so this looks at what it writes."""
        off = self.render("", thinking=False)
        return off != self.render("") and not off.rstrip().endswith(OPENER)

    @cached_property
    def _template(self) -> str:
        if not self._inner.chat_template:
            raise StudyError(f"{self.name} has no chat template. Use the model's instruct version.")
        return _TODAY.sub(
            lambda call: call[1] + PINNED_DAY.strftime(call[2]) + call[1],
            self._inner.get_chat_template(),
        )
