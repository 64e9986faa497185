"""study.toml: its sections, and reading it."""

import tomllib

from pydantic import Field, ValidationError

from studydb.errors import StudyError
from studydb.settings.analysis import Analysis, Variant
from studydb.settings.base import Section
from studydb.settings.design import Design, Rules, Task
from studydb.settings.faults import explain as explain
from studydb.settings.models import Model, ModelName
from studydb.settings.prolific import Prolific
from studydb.settings.recruiting import Recruiting
from studydb.settings.server import Server


class Settings(Section):
    name: str = Field(min_length=1, description="Names the study in reports and exports.")
    seed: int = Field(ge=0, description="Seeds item draws, model sampling and resampling.")
    design: Design = Design()
    task: Task
    exclusions: Rules = Rules()
    server: Server = Server()
    recruiting: Recruiting = Recruiting()
    prolific: Prolific = Prolific()
    models: dict[ModelName, Model] = Field(default_factory=dict)
    analysis: Analysis = Analysis()
    variants: dict[str, Variant] = Field(default_factory=dict)


def parse_settings(text: str) -> Settings:
    try:
        return Settings.model_validate(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise StudyError(f"study.toml is not valid TOML: {error}") from error
    except ValidationError as error:
        raise StudyError(f"study.toml: {explain(error)}") from error
