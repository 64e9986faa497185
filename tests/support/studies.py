"""Studies to test on."""

import os
import re
from unittest.mock import patch

import tomlkit

from studydb.design.items import Item
from studydb.operations.create import Draw, create_study
from tests.support.keys import remember_key


def filler_items(count):
    """A pool of ART's form, with made-up words."""
    return [
        Item(
            f"i{n:04}",
            (f"Story {n} begins {'very ' * (n % 13)}early.", f"Story {n} ends late."),
            (f"Apples explain story {n}.", f"Berries explain story {n}."),
            "AB"[n % 2],
        )
        for n in range(count)
    ]


def new_study(folder, items=None, *, database_url=None, task="art", **draw):
    """Consent is filled in and the blocks are closed. `draw` takes the fields of `Draw`."""
    design = Draw(**draw)
    items = items or filler_items((design.blocks + 1) * design.block_size + design.practice)
    with patch.dict(os.environ, {"THINKCOST_DATABASE_URL": database_url or ""}):
        study = create_study(folder, items, design, task=task, source={"items": "filler"})
    (folder / "consent.md").write_text(re.sub(r"\[\[.*?\]\]", "the test lab", study.consent))
    study.refresh()
    remember_key(folder)
    return study


def configure(study, **sections):
    """Edit study.toml: `configure(study, design={"people_per_block": 2})`."""
    path = study.folder / "study.toml"
    settings = tomlkit.parse(path.read_text())
    for name, values in sections.items():
        settings.setdefault(name, {}).update(values)
    stamp = path.stat().st_mtime_ns
    path.write_text(tomlkit.dumps(settings))
    os.utime(path, ns=(stamp + 1, stamp + 1))  # two edits may fall within one tick of the clock
    study.refresh()
