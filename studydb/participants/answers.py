"""Answers as the page gives them: to the check, in a save, at the end, and in an answers file."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from studydb.design.formats import MAX_TYPED

MAX_BODY_BYTES = 1_000_000
MAX_COMMENT = 2000
A_YEAR_MS = 365 * 24 * 3600 * 1000
SIDES = ("left", "right")

# PostgreSQL can't store a NUL.
Text = Annotated[str, AfterValidator(lambda text: text.replace("\0", ""))]
# A tab left open for days is a lapse, which the exclusion rules deal with. It is not an error.
Duration = Annotated[float, Field(ge=0, le=A_YEAR_MS)]
Count = Annotated[int, Field(ge=0, lt=2**31)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Answer(Body):
    """The place that was picked, or the text that was typed. Scoring it is the server's job."""

    position: Count
    place: Count | None = None  # counting from 0
    side: Literal["left", "right"] | None = None  # the place, in answers that release 0.1.0 took
    text: Text | None = Field(None, max_length=MAX_TYPED)
    rt_ms: Duration = Field(gt=0)
    first_key_ms: Duration | None = None
    onset: Literal["presented", "refresh", "frame"]  # the last is in answers that 0.1.0 timed
    key: Text = Field(max_length=32)
    code: Text = Field(max_length=32)
    hidden_ms: Duration
    seen_before: bool
    scripted: bool
    copied: bool
    pasted: bool = False
    visit: Count | None = None  # the one in which it was given

    @property
    def picked(self) -> int | None:
        return SIDES.index(self.side) if self.side else self.place


class Signed(Body):
    token: str = Field(max_length=100)


class Check(Signed):
    attempt: int = Field(ge=1, le=2)  # so that sending one twice doesn't use up both
    choice: int


class Save(Signed):
    answers: list[Answer] = Field(default_factory=list, fail_fast=True)
    visit: Count | None = None  # that of the page which sends it
    paused_before: Count | None = None  # a position that the page has stopped short of showing


class Finish(Save):
    comment: Text = Field("", max_length=MAX_COMMENT)
    questions: dict[str, Text | float] = Field(default_factory=dict)  # closing answers, by name


class AnswersFile(Finish):
    format: Literal["thinkcost-answers"]
    version: Literal[1]
    withdrawn: bool = False
