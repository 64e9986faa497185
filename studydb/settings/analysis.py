"""What to hold constant and compare, and variants of the analysis for reviewers."""

from collections.abc import Mapping
from typing import Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from studydb.settings.base import Section
from studydb.settings.design import Rules
from studydb.settings.models import Model

Value = str | float


class Analysis(Section):
    parameters: dict[str, PositiveFloat] = Field(
        default={}, description="Billions of parameters by model name, for imported models."
    )
    covariates: tuple[str, ...] = Field(
        default=(), description="Columns of the items to hold constant, beside their length."
    )
    by: str | None = Field(
        default=None,
        description="An attribute of items, participants or trials, whose values are groups to "
        "compare.",
    )
    predictors: tuple[str, ...] = Field(
        default=(),
        description="Measures or item attributes to set against thinking tokens. Left out: the "
        "built-in ones that the data give.",
    )
    count_truncated: bool = Field(
        default=False,
        description="Count a reply that reached the token cap at the cap, and not leave it out.",
    )
    max_excluded_share: float = Field(
        default=0.25,
        ge=0,
        le=1,
        description="No verdict is given where rules remove a larger share of trials or items.",
    )
    materials: str = Field(
        default="",
        description="Whose data these are, their licence, and how the participants' task differed "
        "from the models'. The report prints it under Materials.",
    )

    def changed(self, **given: object) -> Self:
        """Copy the settings with these changes. None leaves a setting as it is."""
        return self.model_validate(dict(self) | {k: v for k, v in given.items() if v is not None})

    def sizes(self, models: Mapping[str, Model]) -> dict[str, float]:
        """Billions of parameters by model: as stated here, or else in the model's own settings."""
        own = {name: model.parameters for name, model in models.items() if model.parameters}
        return own | self.parameters

    @field_validator("covariates", "predictors", mode="before")
    @classmethod
    def _one_name(cls, given: object) -> object:
        return [given] if isinstance(given, str) else given


class Variant(Section):
    """`thinkcost analyze --variant NAME` repeats the analysis with these changes."""

    exclusions: Rules = Field(
        default=Rules(),
        description="Thresholds to change. Those not named keep the study's values.",
    )
    models: tuple[str, ...] | None = Field(
        default=None, min_length=1, description="Keep only these models."
    )
    blocks: tuple[PositiveInt, ...] | None = Field(
        default=None, min_length=1, description="Keep only these blocks."
    )
    where: dict[str, Value | tuple[Value, ...]] = Field(
        default={}, description="Keep only items with this value, or one of these, in each column."
    )
    covariates: tuple[str, ...] | None = Field(
        default=None, description="In place of those in `[analysis]`."
    )
    by: str | None = Field(default=None, description="In place of that in `[analysis]`.")

    def rules(self, base: Rules) -> Rules:
        return base.model_copy(update=self.exclusions.model_dump(exclude_unset=True))
