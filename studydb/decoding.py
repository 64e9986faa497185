"""Text from a file that a user saved."""

import io
import math
from pathlib import Path

from charset_normalizer import from_bytes

from studydb.errors import StudyError

MAX_BYTES = 256 * 2**20
# With every encoding as a candidate, short files come out garbled.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path) -> str:
    data = read_bytes(path)
    return io.TextIOWrapper(io.BytesIO(data), encoding_of(path, data)).read()


def read_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise StudyError(f"{path} is not a file.")
    if path.stat().st_size > MAX_BYTES:
        raise StudyError(f"{path} is over the limit of {MAX_BYTES >> 20} MB. Split it up.")
    return path.read_bytes()


def encoding_of(path: Path, data: bytes) -> str:
    """Name a codec that reads `data` and drops its byte-order mark."""
    matches = from_bytes(
        data, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not matches:
        raise StudyError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    # In our order, because the library's own score takes some valid UTF-8 for Windows-1252.
    best = min((match.encoding for match in matches), key=ENCODINGS.index)
    return best.replace("utf_8", "utf_8_sig")
