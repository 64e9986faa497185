"""Downloads ART (Bhagavatula et al. 2020), which states no licence and so is not shipped."""

import hashlib
import io
import os
import tempfile
import zipfile
import zlib
from pathlib import Path

import httpx

from studydb.design.items import Item
from studydb.errors import StudyError
from studydb.io.items.files import read_items

ART_URL = (
    "https://storage.googleapis.com/ai2-mosaic/public/"
    "abductive-commonsense-reasoning-iclr2020/anli.zip"
)
TEST_ITEMS = 3059
MEMBERS = ("anli/test.jsonl", "anli/test-labels.lst")
MAX_BYTES = 32 * 2**20  # the archive has about 5 MB

_BY_HAND = (
    "With a copy of ART, run `thinkcost init DIR --items test.jsonl --labels test-labels.lst`."
)


def download_art() -> tuple[list[Item], str]:
    """Give the test split and the archive's SHA-256. No hash is published, so we check inside."""
    url = os.environ.get("THINKCOST_ART_URL") or ART_URL
    try:
        archive = _fetch(url)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise StudyError(f"Could not download {url}: {_cause(error)}. {_BY_HAND}") from error
    try:
        items = _unpack(archive)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, StudyError) as error:
        raise StudyError(f"{url} is not ART: {_cause(error)}. {_BY_HAND}") from error
    return items, hashlib.sha256(archive).hexdigest()


def _fetch(url: str) -> bytes:
    archive = bytearray()
    with httpx.stream("GET", url, follow_redirects=True, timeout=30) as response:
        response.raise_for_status()
        for chunk in response.iter_bytes():
            archive += chunk
            if len(archive) > MAX_BYTES:
                raise StudyError(f"{url} is not ART: it is over {MAX_BYTES >> 20} MB. {_BY_HAND}")
    return bytes(archive)


def _unpack(archive: bytes) -> list[Item]:
    with zipfile.ZipFile(io.BytesIO(archive)) as members, tempfile.TemporaryDirectory() as folder:
        if any(members.getinfo(name).file_size > MAX_BYTES for name in MEMBERS):
            raise StudyError(f"it unpacks to over {MAX_BYTES >> 20} MB")
        stories, labels = (Path(members.extract(name, folder)) for name in MEMBERS)
        items = read_items(stories, labels)
    if len(items) != TEST_ITEMS:
        raise StudyError(f"its test split has {len(items):,} items, not {TEST_ITEMS:,}")
    return items


def _cause(error: Exception) -> str:
    return (str(error) or type(error).__name__).splitlines()[0].strip('".')
