"""Job files and result files. Both are JSON Lines, with a header as the first line."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, SerializeAsAny, ValidationError, model_validator
from pydantic_core import from_json

from studydb.errors import StudyError
from studydb.models.measures import ForwardPass, Measured
from studydb.models.panel import Request, Version
from studydb.models.replies import one_line
from studydb.models.samples import Sample
from studydb.settings import explain
from studydb.settings.models import Model, ModelName

MAX_LINE_BYTES = 32 * 2**20
_Line = TypeVar("_Line", bound=BaseModel)


class _Header(BaseModel):
    kind: str
    format: Literal[1, 2]
    study: str  # tells studies apart, and says nothing else
    name: ModelName
    versions: dict[str, Version]
    hashes: dict[str, str]

    @model_validator(mode="after")
    def _is_as_written(self) -> Self:
        """Refuse edited settings, which would file samples under the wrong version."""
        for name, v in self.versions.items():
            if (v.model, v.condition, v.hash) != (self.name, name, self.hashes.get(name)):
                raise ValueError(f"the version of `{name}` has been edited")
        return self


class JobHeader(_Header):
    kind: Literal["thinkcost job"]
    model: SerializeAsAny[Model]
    requests: int
    passes: list[ForwardPass] = []


class ResultsHeader(_Header):
    kind: Literal["thinkcost results"]
    measures: list[Measured] = []  # a file that has these has no further lines


def append(path: Path, lines: Iterable[BaseModel]) -> None:
    """Add lines to a file and flush them to the disk: all of them, or none."""
    size = path.stat().st_size
    try:
        with path.open("ab") as file:
            file.writelines(line.model_dump_json().encode() + b"\n" for line in lines)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        os.truncate(path, size)
        raise


def read_job(path: Path) -> tuple[JobHeader, list[Request]]:
    lines = _lines(path)
    header = _parse(JobHeader, path, *next(lines, (1, b"")), _upgrade_job)
    requests = [_parse(Request, path, *line, partial(_upgrade_line, header)) for line in lines]
    if len(requests) != header.requests:
        raise StudyError(
            f"{path} has {len(requests)} of {header.requests} requests. Copy it again."
        )
    return header, requests


def read_results_header(path: Path) -> ResultsHeader:
    return _parse(ResultsHeader, path, *next(_lines(path), (1, b"")))


def read_results(path: Path) -> Iterator[Sample]:
    """Read results, passing over half a last line from a job that is killed or still running."""
    upgrade = None
    for number, line in _lines(path):
        try:
            if upgrade is None:
                upgrade = partial(_upgrade_line, _parse(ResultsHeader, path, number, line))
            else:
                yield _parse(Sample, path, number, line, upgrade)
        except StudyError:
            if line.endswith(b"\n"):
                raise


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
            if len(line) == MAX_LINE_BYTES:
                raise StudyError(f"{path}, line {number}: over {MAX_LINE_BYTES // 2**20} MiB long.")
            if line.strip():
                yield number, line


def _parse(
    kind: type[_Line],
    path: Path,
    number: int,
    line: bytes,
    upgrade: Callable[[Any], object] = lambda _: None,
) -> _Line:
    try:
        found = from_json(line.decode("utf-8-sig", "replace"))
        with suppress(LookupError, TypeError, AttributeError):  # validation names what is wrong
            upgrade(found)
        return kind.model_validate(found)
    except ValueError as error:
        said = explain(error) if isinstance(error, ValidationError) else f"not JSON: {error}"
        raise StudyError(f"{path}, line {number}: {one_line(said)}") from error


# Format 1 had two options, `swapped` for `rotation`, and transformers in float32 by default.


def _upgrade_job(header: Any) -> None:
    if header["format"] == 1 and header["model"]["backend"] == "transformers":
        header["model"]["options"].setdefault("dtype", "float32")


def _upgrade_line(header: _Header, line: Any) -> None:
    if header.format != 1 or "swapped" not in line:
        return
    line["rotation"] = int(bool(line.pop("swapped")))
    spec: Any = header.versions[line["condition"]].spec
    if "prompt" in line:
        shown = _options_in(line["prompt"], spec["prompt"])
        line["options"] = shown[::-1] if line["rotation"] else shown
    elif spec["engine"] == "transformers" and "dtype" not in spec.get("options", {}):
        line["reply"]["precision"] = "float32"


def _options_in(prompt: str, pattern: str) -> tuple[str, str]:
    """Find a prompt's options. `pattern` is the same prompt with {first} and {second} for them."""
    before, _, rest = pattern.rpartition("{first}")
    between, _, after = rest.partition("{second}")
    rest, _, second = prompt.removesuffix(after).rpartition(between)
    return rest.rpartition(before[before.rindex("\n") :])[2], second
