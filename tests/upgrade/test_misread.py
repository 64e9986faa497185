"""What release 0.2.0 counted or scored wrongly is right after the upgrade, at no cost."""

import pytest

import thinkcost
from tests.upgrade.archives import import_export, move_to_postgresql, unpack

# 0.2.0 took 5² for 52 and a model's 2\frac{1}{2} for 21/2, and most of the right ones for wrong.
PEOPLE_GOT_RIGHT = {"root", "half", "city", "price", "german"}
MODELS_GOT_RIGHT = PEOPLE_GOT_RIGHT | {"plain"}


@pytest.fixture
def home(tmp_path):
    return unpack(tmp_path, "0.2.0").home


@pytest.fixture
def migrate(home, database_url, cli):
    def run(name):
        folder = home / name / "study"
        if database_url:
            move_to_postgresql(folder, database_url)
        assert "imported samples: read" in cli("-C", folder, "migrate").output
        assert "read" not in cli("-C", folder, "migrate").output
        return thinkcost.open(folder)

    return run


def right_answers(rows, who):
    assert rows["correct"].notna().all()
    return rows[rows["correct"]].groupby(who)["item_id"].agg(set).to_dict()


def assert_people_scored_afresh(study):
    """One took the task, and one was imported."""
    assert list(right_answers(study.trials, "participant_id").values()) == [PEOPLE_GOT_RIGHT] * 2


def assert_models_scored_afresh(study):
    expected = dict.fromkeys(("served", "closed", "imported"), MODELS_GOT_RIGHT)
    assert right_answers(study.samples, "model") == expected | {"stated": {"city", "plain"}}


def test_typed_answers_are_scored_afresh_and_a_summary_is_not_counted(home, migrate, cli):
    with migrate("typed") as study:
        assert_people_scored_afresh(study)
        assert_models_scored_afresh(study)
        run = study.samples.query("model in ('served', 'closed')")
        assert set(zip(run["thinking_tokens"], run["count_source"], strict=True)) == {
            (1200, "provider")  # 0.2.0 counted the summary's 4 tokens
        }
        assert study.run().pending == 0  # no server is there
    for kind, name in ("humans", "trials"), ("models", "replies"), ("models", "stated"):
        said = cli("-C", study.folder, "import", kind, home / f"typed/{name}.csv").output
        assert "Added 0;" in said


def test_choices_are_read_again_but_an_imported_letter_stays(migrate):
    with migrate("chosen") as study:
        choices = study.samples.set_index(["model", "item_id"])["choice"]
    assert choices["served"].to_dict() == {"chinese": "B", "quoted": ""}
    assert choices["imported"].to_dict() == {"chinese": "B", "quoted": "A"}


def test_a_backup_is_scored_afresh(home, cli):
    cli("-C", home / "new", "restore", *home.glob("typed/backups/*.zip"))
    with thinkcost.open(home / "new") as study:
        assert_people_scored_afresh(study)
        assert_models_scored_afresh(study)


def test_an_export_with_the_old_scores_imports(home, cli):
    assert "Scored 8 typed answers afresh" in import_export(
        cli, home / "typed/export", home / "new"
    )
    with thinkcost.open(home / "new") as study:
        assert_people_scored_afresh(study)
