import io
import re
import zipfile
from types import SimpleNamespace

import pytest
from sqlalchemy import select

from studydb.db.tables import samples
from studydb.design import corrections
from studydb.design.blocks import close_blocks
from studydb.design.items import main_items
from studydb.operations import outputs
from studydb.operations.erase import erase_person
from studydb.participants import roster, state
from tests.support.studies import configure
from tests.webexp.admin.lab import import_samples, participants_in, quick_reports, words


def names(reply):
    with reply, zipfile.ZipFile(io.BytesIO(reply.data)) as archive:
        assert archive.testzip() is None
        return [name.partition("/")[2] for name in archive.namelist()]


def test_a_report_warns_while_a_block_is_open_and_a_failure_says_why(live, admin):
    live.recruit().complete()
    with live.study.read() as db:
        items = main_items(db)
    for item in items:
        corrections.correct(live.study, corrections.reworded(item, "Apples", "Pears"))
    assert "biases when you stop" in words(admin.post("/results/report"))
    assert "failed" not in words(admin.get("/admin/results"))
    close_blocks(live.study, [1, 2])
    said = words(admin.post("/results/report"))
    assert re.search(r"The report failed \(just now\).*Choose “Keep them”", said)
    assert admin.get("/admin/results/report.html").status_code == 404


def test_an_export_is_handed_out_until_someone_in_it_is_erased(live, admin):
    person = live.recruit().complete()
    admin.post("/results/export", with_text="on")
    (live.study.folder / "exports/dashboard/link").symlink_to(live.study.folder / ".env")
    draft = live.study.folder / "exports/dashboard/.draft-killed"
    draft.mkdir()
    (draft / "people.csv").touch()
    held = names(admin.get("/admin/results/export.zip"))
    assert ".draft-killed/people.csv" not in held
    assert "dataset_description.json" in held
    assert "link" not in held

    admin.post("/person/erase", who=person.label, sure="on")
    assert admin.get("/admin/results/export.zip").status_code == 410
    assert "a change to who has been erased" in words(admin.get("/admin/results"))
    admin.post("/results/export")
    assert "dataset_description.json" in names(admin.get("/admin/results/export.zip"))


def test_an_export_is_refused_once_someone_in_it_returns_the_study_part_way(live, admin):
    leaver = live.recruit().arrive().answer(3)
    admin.post("/results/export")
    assert names(admin.get("/admin/results/export.zip"))
    with state.writing(live.study) as writer:
        writer.change(roster.labelled(writer.db, leaver.label).id, returned=True)
    assert admin.get("/admin/results/export.zip").status_code == 410


def reword_an_item(lab, *_):
    with lab.study.read() as db:
        item = main_items(db)[0]
    corrections.correct(lab.study, corrections.reworded(item, "Apples", "Pears"))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda lab, who, _: roster.set_aside(lab.study, who.label, "odd"), "who is excluded"),
        (lambda lab, *_: configure(lab.study, exclusions={"min_rt_ms": 1}), "the exclusion rules"),
        (lambda lab, *_: configure(lab.study, task={"question": "Why?"}), "the settings"),
        (lambda lab, _, cli: import_samples(lab.study, cli), "the imported data"),
        (reword_an_item, "the items"),
    ],
)
def test_an_export_is_refused_once_what_it_rests_on_has_changed(live, admin, cli, change, named):
    person = live.recruit().complete()
    admin.post("/results/export")
    live.recruit().arrive().answer(3)
    cli("-C", live.study.folder, "backup")
    assert names(admin.get("/admin/results/export.zip")), "neither of those counts as a change"
    change(live, person, cli)
    refusal = admin.get("/admin/results/export.zip")
    assert (refusal.status_code, named in words(refusal)) == (410, True)
    assert "Download the export" not in words(admin.get("/admin/results"))
    assert "Download the export" in words(admin.post("/results/export"))


def test_an_export_that_lacks_a_new_sample_is_handed_out_only_as_an_interim_one(live, admin, cli):
    live.recruit().complete()
    import_samples(live.study, cli)
    admin.post("/results/export")
    with live.study.write() as db:
        sample = db.execute(select(*samples.c["version", "item_version", "status"])).first()
        db.execute(samples.insert(), sample._asdict() | {"run": 2})
    assert admin.get("/admin/results/export.zip").location == "/admin/results"
    assert "only an interim one" in words(admin.get("/admin/results"))
    assert names(admin.get("/admin/results/export.zip?interim=1"))
    assert "interim" not in words(admin.post("/results/export"))


def test_a_variant_vouches_for_no_report_but_its_own(live, admin, cli, monkeypatch):
    """Another analysis, which began before an erasure, ends while the variant is at work."""
    page = live.study.folder / outputs.REPORT
    page.parent.mkdir()

    def write(folder):
        page.write_text("With someone who is erased.")
        return folder / page.name

    results = SimpleNamespace(variant="strict", write=write)
    monkeypatch.setattr("thinkcost.analysis.analyze", lambda *_, **__: results)
    cli("-C", live.study.folder, "analyze", "--variant", "strict")
    assert admin.get("/admin/results/report.html").status_code == 404


def test_a_report_from_the_command_line_is_handed_out_while_it_is_current(
    live, admin, cli, monkeypatch
):
    person, page = live.recruit().complete(), live.study.folder / outputs.REPORT
    page.parent.mkdir()
    page.write_text("From an earlier release.")
    assert admin.get("/admin/results/report.html").status_code == 404

    quick_reports(monkeypatch)
    cli("-C", live.study.folder, "analyze")
    with admin.get("/admin/results/report.html") as reply:
        assert participants_in(reply.data) == {person.label: ""}
    erase_person(live.study, person.label)
    for name in ("html", "zip"):
        assert admin.get(f"/admin/results/report.{name}").status_code == 410
