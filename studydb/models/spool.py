"""The `.unsaved` files, which hold replies on their way to the database."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from studydb.errors import StudyError
from studydb.models.panel import Version
from studydb.models.samples import Sample
from studydb.models.saving import MixedVersion, Spending, save
from studydb.study import Study

PATTERN = ".*.unsaved"
ROOM_A_REPLY, MOST_REPLIES = 64 * 2**10, 256
_VERSIONS = TypeAdapter(dict[str, Version])


class Spool:
    """One model's file: JSON Lines of samples, after a line of their versions.

    Room for the replies in flight is taken beforehand and written over, so a full disk holds them.
    """

    def __init__(self, path: Path, versions: Mapping[str, Version], replies: int) -> None:
        self.path = path
        header = _VERSIONS.dump_json(dict(versions)) + b"\n"
        self._start = self._end = len(header)
        self._unwritten = bytearray()
        try:
            path.write_bytes(header + bytes(min(replies, MOST_REPLIES) * ROOM_A_REPLY))
        except OSError as error:
            path.unlink(missing_ok=True)
            raise StudyError(f"There is no room on the disk for replies: {error}") from error

    def add(self, samples: Sequence[Sample]) -> bool:
        """Write samples, and say whether the file now has all. The rest is tried next time."""
        self._unwritten += b"".join(s.model_dump_json().encode() + b"\n" for s in samples)
        if self._unwritten and self._write(self._end, self._unwritten):
            self._end += len(self._unwritten)
            self._unwritten.clear()
        return not self._unwritten

    def clear(self) -> None:
        self._write(self._start, bytes(self._end - self._start))
        self._end = self._start
        self._unwritten.clear()

    def _write(self, at: int, data: bytes | bytearray) -> bool:
        with suppress(OSError):
            with self.path.open("r+b") as file:
                file.seek(at)
                file.write(data)
            return True
        return False


def recover(study: Study, name: str, path: Path) -> int:
    """Store what an earlier run of the model `name` left in its file. Gives how many were new."""
    new = 0
    with suppress(MixedVersion):
        new = save(study, *_read(path), Spending(name))
    path.unlink(missing_ok=True)
    return new


def count_unsaved(folder: Path) -> int:
    """Count the replies in a study's files. Some may have reached the database too."""
    return sum(len(_read(path)[1]) for path in folder.glob(PATTERN))


def keep_out_of_git(folder: Path) -> None:
    """Add the files to a .gitignore that lacks them."""
    path = folder / ".gitignore"
    if path.exists() and PATTERN.encode() not in path.read_bytes().split():
        with path.open("a", encoding="utf-8") as file:
            file.write(f"\n{PATTERN}\n")


def _read(path: Path) -> tuple[dict[str, Version], list[Sample]]:
    versions, found = {}, []
    with suppress(FileNotFoundError, ValidationError), path.open("rb") as file:
        versions = _VERSIONS.validate_json(file.readline())
        for line in file:
            with suppress(ValidationError):  # unused room, or a line that a kill cut short
                found.append(Sample.model_validate_json(line))
    return versions, found
