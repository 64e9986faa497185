"""How items are drawn, how they are worded, and who is excluded."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from studydb.settings.base import Section
from studydb.settings.messages import DEFAULT_MESSAGES, PLACEHOLDER, check_messages, split_words
from studydb.settings.questions import Question

Key = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9]$", to_lower=True)]


class Design(Section):
    block_size: int = Field(40, ge=1, description="Items in a block drawn from the pool.")
    people_per_block: int = Field(30, ge=1, description="Usable people that a block needs.")
    max_length_gap: int | None = Field(
        None, ge=0, description="Draw only items whose options differ by at most this many words."
    )
    distinct_openings: bool = Field(
        False, description="Never draw two items with the same first line."
    )


class Comprehension(Section):
    question: str = Field(description="Asked after the instructions, with two tries.")
    options: tuple[str, ...] = Field(min_length=2, description="The answers on offer.")
    answer: int = Field(ge=1, description="The right option, counting from 1.")

    @model_validator(mode="after")
    def _answer_is_an_option(self) -> Self:
        if self.answer > len(self.options):
            raise ValueError(f"answer is {self.answer}, but there are {len(self.options)} options")
        return self


class Task(Section):
    context_labels: tuple[str, ...] = Field(
        (), description="A label for each of an item's context lines, in order."
    )
    question: str = Field("", description="Stands between the context and the options.")
    option_label: str = Field("Option", min_length=1, description="What an option is called.")
    keys: tuple[Key, ...] = Field(
        ("q", "p"),
        min_length=2,
        max_length=9,
        description="A key for each option's place: left and right, or from the top down.",
    )
    comprehension: Comprehension
    # The three below are stored only where they are used, so that older wordings keep their hashes.
    questions: tuple[Question, ...] = Field(
        (), exclude_if=lambda questions: not questions, description="Asked after the last trial."
    )
    language: str = Field(
        "en",
        exclude_if=lambda language: language == "en",
        pattern=r"^[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})*$",
        description="The language of the participant's page, as a tag such as `de` or `zh-Hant`. "
        "It sets the direction of writing too.",
    )
    messages: Annotated[dict[str, str], AfterValidator(check_messages)] = Field(
        default_factory=dict,
        exclude_if=lambda messages: not messages,
        description="Replaces the page's own sentences, by name. `thinkcost messages` lists them.",
    )

    def message(self, name: str, **values: str) -> str:
        """Gives a sentence of the page, filling in the placeholders that `values` names."""
        text = self.messages.get(name, DEFAULT_MESSAGES[name])
        return PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), text)

    def attention_words(self, check: int) -> list[str]:
        """Lists the words of attention trial 0 or 1. The right one comes first."""
        return split_words(self.message(f"attention_words_{check + 1}"))

    @model_validator(mode="after")
    def _keys_differ(self) -> Self:
        if len(set(self.keys)) < len(self.keys):
            raise ValueError("the keys must differ")
        return self

    @model_validator(mode="after")
    def _question_names_differ(self) -> Self:
        if len({question.name for question in self.questions}) < len(self.questions):
            raise ValueError("each of the questions needs a name of its own")
        return self

    @model_validator(mode="after")
    def _an_attention_word_for_each_key(self) -> Self:
        if any(len(self.attention_words(check)) < len(self.keys) for check in (0, 1)):
            raise ValueError(f"each of the attention_words must list {len(self.keys)} words")
        return self


class Wording(Task):
    """Everything said around the items. `model_dump(mode="json")` is what `texts` keeps."""

    instructions: str  # Markdown


class Rules(Section):
    min_ms_per_word: float = Field(
        50, ge=0, description="`too_fast`: a person's median RT per word is under this."
    )
    max_lapse_share: float = Field(
        0.1, ge=0, le=1, description="`away`: more than this share of their trials are lapses."
    )
    min_answered_share: float = Field(
        0.9, ge=0, le=1, description="`incomplete`: they answered under this share of their block."
    )
    max_failed_checks: int = Field(
        1, ge=0, description="`attention`: they failed more attention trials than this."
    )
    min_rt_ms: float = Field(300, ge=0, description="`anticipation`: a trial is faster than this.")
    max_rt_ms: float = Field(120_000, gt=0, description="`lapse`: a trial is slower than this.")
