"""A setting as a field of a form. Its type and its help come from the settings' own model."""

from dataclasses import dataclass
from functools import reduce
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from studydb.errors import StudyError
from studydb.settings import Settings
from studydb.settings.faults import describe


@dataclass(frozen=True)
class SettingField:
    key: str  # such as `prolific.reward`
    label: str
    is_long: bool = False

    @property
    def help(self) -> str:
        text = str(self._info.description)
        return f"{text} One on each line." if self.is_list else text

    @property
    def is_list(self) -> bool:
        return get_origin(self._info.annotation) is tuple

    @property
    def is_number(self) -> bool:
        return self._info.annotation in (int, float)

    @property
    def choices(self) -> tuple[str, ...]:
        kind = self._info.annotation
        return get_args(kind) if get_origin(kind) is Literal else ()

    def shown(self, settings: Settings) -> str:
        value: object = reduce(getattr, self.key.split("."), settings)
        if isinstance(value, tuple):
            return "\n".join(value)
        if isinstance(value, float):
            return f"{value:.10g}"
        return "" if value is None else str(value)

    def read(self, typed: str) -> object:
        """Give what was typed as TOML holds it. None leaves the setting out."""
        text = typed.replace("\r\n", "\n").strip()
        if not text and self._info.default is None:
            return None
        lines = [line.strip() for line in text.split("\n") if line.strip()]
        kind: Any = Annotated[self._info.annotation, self._info]
        try:
            value = TypeAdapter(kind).validate_python(lines if self.is_list else text)
        except ValidationError as error:
            raise StudyError(f"{describe(self.label, error.errors()[0])}.") from error
        return list(value) if isinstance(value, tuple) else value

    @property
    def _info(self) -> FieldInfo:
        *sections, name = self.key.split(".")
        model: type[BaseModel] = Settings
        for section in sections:
            model = model.model_fields[section].annotation  # type: ignore[assignment]
        return model.model_fields[name]
