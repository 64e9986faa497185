"""A model's tokenizer and chat template."""

import hashlib
import os
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import tokenizers
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

from studydb.errors import StudyError
from studydb.models.replies import one_line
from studydb.settings.models import Model

# Some templates write the day into the prompt. This is the day that GPT-OSS came out.
PINNED_DAY = date(2025, 8, 5)
# Qwen3, GLM and SmolLM3 have the first switch; DeepSeek and Granite the second.
THINKING_OFF = {"enable_thinking": False, "thinking": False}
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_FILE = "tokenizer.json"
_IMPORTING = threading.Lock()  # transformers' lazy imports fail when threads race through them


def locate(folder: Path, name: str) -> str:
    """Give the path of `name` if it is a folder, seen from `folder`. Otherwise it is an id."""
    path = folder / os.path.expanduser(name)  # noqa: PTH111  (Path's own fails on an unknown user)
    return str(path) if path.is_dir() else name


def tokenizer_file(model: Model, folder: Path) -> Path | None:
    """Find the model's tokenizer.json, fetching it if need be. None where it has none."""
    name, revision = _origin(model, folder)
    if Path(name).is_dir():
        return path if (path := Path(name, _FILE)).exists() else None
    with _explained(name), suppress(RemoteEntryNotFoundError):
        return Path(hf_hub_download(name, _FILE, revision=revision))
    return None


class Tokenizer:
    """Turns text into token ids and back, and frames prompts with the chat template.

    With `only_counts`, tokenizer.json is read without transformers, which takes seconds to import.
    """

    def __init__(self, model: Model, folder: Path, *, only_counts: bool = False) -> None:
        self._opener, self._closer = model.think_tags
        self.name, self._revision = _origin(model, folder)
        self._trust_remote_code = model.trust_remote_code
        path = tokenizer_file(model, folder) if only_counts else None
        self._bare = _load_bare(self.name, path) if path else None
        # Given only a model's config, transformers makes an empty tokenizer without complaint.
        if "Answer" not in self.decode(self.encode("Answer: A")).title():
            raise StudyError(
                f"The tokenizer of {self.name} can't be loaded: its files are missing."
            )

    def encode(self, text: str) -> list[int]:
        """Turn text into ids. No BOS is added, as a chat template writes its own."""
        if self._bare:
            return list(self._bare.encode(text, add_special_tokens=False).ids)
        return list(self._full.encode(text, add_special_tokens=False, verbose=False))

    def decode(self, ids: list[int]) -> str:
        if self._bare:
            return str(self._bare.decode(ids, skip_special_tokens=False))
        return str(
            self._full.decode(ids, skip_special_tokens=False, clean_up_tokenization_spaces=False)
        )

    def matches_text(self, ids: list[int], text: str) -> bool:
        """Check that a server's ids belong to its text, by finding the text's ending in them.

        Some servers leave special tokens out of the text, so both ways are tried.
        """
        ending = text.strip(" \n\ufffd")[-12:]
        return ending in self.decode(ids) or ending in self.decode(
            [token for token in ids if token not in self.special_ids]
        )

    def marker_ids(self, markers: Iterable[str]) -> dict[int, str]:
        """Give those of `markers` that are one token, by id."""
        look_up = self._bare.token_to_id if self._bare else self._full.get_vocab().get
        return {token: marker for marker in markers if (token := look_up(marker)) is not None}

    def ends_with_opener(self, prompt_ids: list[int]) -> bool:
        return self.decode(prompt_ids[-8:]).rstrip().endswith(self._opener)

    def render(self, prompt: str, effort: str | None = None, thinking: bool = True) -> str:
        """Frame a prompt with the chat template, as one user message."""
        return str(
            self._full.apply_chat_template(
                [{"role": "user", "content": prompt}],
                chat_template=self._template,
                add_generation_prompt=True,
                tokenize=False,
                **({"reasoning_effort": effort} if effort else {}),
                **({} if thinking else THINKING_OFF),
            )
        )

    @cached_property
    def special_ids(self) -> set[int]:
        if self._bare:
            return set(self._bare.get_added_tokens_decoder())
        return {*self._full.all_special_ids, *self._full.added_tokens_decoder}

    @cached_property
    def end_id(self) -> int | None:
        end: int | None = self._full.eos_token_id
        return end

    @cached_property
    def think_tags(self) -> tuple[int, ...]:
        """The ids of the trace's two markers. It is empty unless each is a single token."""
        ids = tuple(self.marker_ids((self._opener, self._closer)))
        return ids if len(ids) == 2 else ()

    @cached_property
    def template_digest(self) -> str:
        return hashlib.sha256(self.render("{prompt}").encode()).hexdigest()[:12]

    @cached_property
    def opens_trace(self) -> bool | None:
        """Whether the template itself writes the trace's opening marker. None with no template."""
        try:
            return self.render("").rstrip().endswith(self._opener)
        except StudyError:
            return None

    @cached_property
    def can_switch_thinking_off(self) -> bool:
        """Whether the template has a switch for thinking. One without it ignores the request."""
        off = self.render("", thinking=False)
        return off != self.render("") and not off.rstrip().endswith(self._opener)

    @cached_property
    def _template(self) -> str:
        if not self._full.chat_template:
            raise StudyError(f"{self.name} has no chat template. Use the model's instruct version.")
        return _TODAY.sub(
            lambda call: call[1] + PINNED_DAY.strftime(call[2]) + call[1],
            self._full.get_chat_template(),
        )

    @cached_property
    def _full(self) -> Any:
        # torch loads with transformers. Unless told first, its threads spin while they wait for
        # each other, which makes it many times slower on cores that anything else is using.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        # Counting needs no torch, so silence the warning that it is missing.
        os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
        with _IMPORTING, _explained(self.name):
            from transformers import AutoTokenizer

            return AutoTokenizer.from_pretrained(
                self.name, revision=self._revision, trust_remote_code=self._trust_remote_code
            )


def _load_bare(name: str, path: Path) -> tokenizers.Tokenizer:
    with _explained(name):
        bare = tokenizers.Tokenizer.from_file(str(path))
    # The file may ask for both, which would falsify a count.
    bare.no_truncation()
    bare.no_padding()
    return bare


def _origin(model: Model, folder: Path) -> tuple[str, str | None]:
    """Give the tokenizer's folder or id, and its revision."""
    name = locate(folder, model.tokenizer or model.weights or model.hub_id)
    return name, None if model.tokenizer else model.revision


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """Turn any failure to load the tokenizer into a one-line message."""
    try:
        yield
    except Exception as error:  # the hub, the disk and a model's code raise different kinds
        is_offline = isinstance(error, LocalEntryNotFoundError)
        why = "Hugging Face can't be reached." if is_offline else one_line(error)
        raise StudyError(f"The tokenizer of {name} can't be loaded: {why}") from error
