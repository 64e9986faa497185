"""The optional questions that follow the last trial."""

from typing import Literal, Self

from pydantic import Field, model_validator

from studydb.settings.base import Section

MAX_TEXT = 200  # characters


class Question(Section):
    name: str = Field(
        pattern=r"^[a-z][a-z0-9_]{0,39}$", description="Names the attribute that holds the answer."
    )
    text: str = Field(min_length=1, description="What is asked.")
    type: Literal["number", "choice", "text"] = Field(
        description="`number`, `choice` or `text`. A text is in no report or export."
    )
    options: tuple[str, ...] = Field((), description="The answers that a choice offers.")
    min: float = Field(0, description="The least that a number may be.")
    max: float = Field(1_000_000, description="The most that a number may be.")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.type != "choice" and self.options:
            raise ValueError('options need type = "choice"')
        distinct = {option.strip() for option in self.options} - {""}
        if self.type == "choice" and len(distinct) < max(2, len(self.options)):
            raise ValueError("a choice needs two or more options, all different")
        if self.min >= self.max:
            raise ValueError("min must be less than max")
        return self

    def accepts(self, answer: str | float) -> bool:
        if isinstance(answer, str):
            is_text = self.type == "text" and 0 < len(answer.strip()) <= MAX_TEXT
            return is_text or answer in self.options
        return self.type == "number" and self.min <= answer <= self.max
