"""What the study offers on Prolific, and to whom."""

from typing import Literal

from pydantic import Field

from studydb.settings.base import Section


class Prolific(Section):
    title: str = Field(
        "Read short texts and choose between two options",
        min_length=1,
        description="What participants see in Prolific's list of studies.",
    )
    description: str = Field(
        "You will read short texts, and choose between two options by pressing a key. "
        "You need a computer with a keyboard, and a quiet place. Please do not use AI tools.",
        min_length=1,
        description="What they read on Prolific before they start.",
    )
    minutes: int = Field(10, ge=1, description="How long the study takes.")
    reward: float = Field(
        2.0,
        gt=0,
        le=100,
        description="Pay for finishing, in dollars or pounds (not cents).",
    )
    currency: Literal["USD", "GBP"] = Field("USD", description="That of your Prolific workspace.")
    countries: tuple[str, ...] = Field(
        ("United States",), description="Where they live, as Prolific spells it. Empty for any."
    )
    first_languages: tuple[str, ...] = Field(
        ("English",), description="Their first language, as Prolific spells it. Empty for any."
    )
    project: str | None = Field(
        None,
        pattern=r"^[0-9a-f]{24}$",
        description="The id of the Prolific project to draft in. Needed if you have several.",
    )

    @property
    def reward_cents(self) -> int:
        return round(self.reward * 100)
