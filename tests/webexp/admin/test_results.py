import io
import re
import zipfile

from studydb.design import mending
from studydb.design.blocks import close_blocks
from studydb.design.items import main_items
from tests.webexp.admin.lab import words


def names(reply):
    with zipfile.ZipFile(io.BytesIO(reply.data)) as archive:
        assert archive.testzip() is None
        return [name.partition("/")[2] for name in archive.namelist()]


def test_a_report_warns_while_a_block_is_open_and_a_failure_says_why(live, admin):
    live.recruit().complete()
    with live.study.read() as db:
        items = main_items(db)
    for item in items:
        mending.mend(live.study, mending.reworded(item, "Apples", "Pears"))
    assert "biases when you stop" in words(admin.post("/results/report"))
    assert "failed" not in words(admin.get("/admin/results"))
    close_blocks(live.study, [1, 2])
    said = words(admin.post("/results/report"))
    assert re.search(r"The report failed \(just now\).*mended.*Leave them out", said)
    assert admin.get("/admin/results/report.html").status_code == 404


def test_an_export_is_handed_out_until_someone_in_it_is_erased(live, admin):
    person = live.recruit().complete()
    admin.post("/results/export", with_text="on")
    (live.study.folder / "exports/dashboard/link").symlink_to(live.study.folder / ".env")
    held = names(admin.get("/admin/results/export.zip"))
    assert "dataset_description.json" in held
    assert "link" not in held

    admin.post("/person/erase", who=person.label, sure="on")
    assert admin.get("/admin/results/export.zip").status_code == 410
    assert "no longer handed out" in words(admin.get("/admin/results"))
    admin.post("/results/export")
    assert "dataset_description.json" in names(admin.get("/admin/results/export.zip"))
