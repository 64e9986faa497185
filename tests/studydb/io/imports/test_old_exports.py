"""The replies in an export of release 0.2.0 are read as they are in a study that was migrated."""

import pytest

import thinkcost
from tests.upgrade.archives import unpack

COLUMNS = ["model", "item_id", "choice", "status"]


@pytest.mark.parametrize("name", ["typed", "chosen"])
def test_its_answers_are_those_of_the_migrated_study(name, cli, tmp_path):
    home, new = unpack(tmp_path, "0.2.0").home / name, tmp_path / "new"
    items, samples, traces = (
        next(home.glob(f"export/data/*-{table}_data.csv"))
        for table in ("items", "samples", "traces")
    )
    cli("-C", home / "study", "migrate")
    cli("init", new, "--items", items)
    cli("-C", new, "import", "models", samples, traces)
    with thinkcost.open(home / "study") as migrated, thinkcost.open(new) as imported:
        assert imported.samples[COLUMNS].equals(migrated.samples[COLUMNS])

    cli("init", tmp_path / "bare", "--items", items)
    said = cli("-C", tmp_path / "bare", "import", "models", samples).output
    assert "0 had a reply in the table of traces" in said
    assert "migrate the study and export it again" in said
