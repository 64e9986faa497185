"""Making and handing out the report, the export and the frozen design. Never a backup."""

from flask import Blueprint, Response, abort, make_response, render_template, request, send_file
from flask.typing import ResponseReturnValue

from studydb.design import blocks
from studydb.design.freeze import FROZEN_FILE, frozen_design, frozen_text
from studydb.design.interim import count_interim_analyses
from studydb.design.items import main_items
from studydb.operations import background, outputs
from studydb.operations.background import Work
from studydb.operations.outputs import Download
from thinkcost.webexp.admin import words
from thinkcost.webexp.admin.forms import ask, download, is_confirmed, start, to_page
from thinkcost.webexp.current import current_study

# The report needs its inline script. In a sandbox it has an origin of its own, so nothing in it
# can act as the experimenter. Browsers refuse a sandboxed page that has an opener policy.
REPORT_HEADERS = {
    "Content-Security-Policy": (
        "sandbox allow-scripts allow-modals; default-src 'none'; script-src 'unsafe-inline'; "
        "style-src 'unsafe-inline'; img-src data:; font-src data:; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "unsafe-none",
    "Cache-Control": "no-store",
}

blueprint = Blueprint("results", __name__)


@blueprint.get("/results")
def page() -> str:
    study = current_study()
    with study.read() as db:
        interim_analyses = count_interim_analyses(db)
        is_corrected = any(item.version > 1 for item in main_items(db))
    return render_template(
        "admin/results.html",
        report=outputs.download(study, outputs.REPORT),
        export=outputs.download(study, outputs.EXPORT),
        reporting=background.latest(study, Work.REPORT),
        exporting=background.latest(study, Work.EXPORT),
        frozen=frozen_design(study),
        open_blocks=_open_blocks(),
        interim_analyses=interim_analyses,
        is_corrected=is_corrected,
    )


@blueprint.post("/results/report")
def make_report() -> ResponseReturnValue:
    study = current_study()
    if (numbers := _open_blocks()) and not is_confirmed():
        return ask(
            "Make the report while participants can still join?",
            "Make the report anyway",
            f"The study is still open, in {words.blocks(numbers)}. Seeing the results biases when "
            "you stop recruiting, and that makes false findings likelier.",
            "This early analysis will be noted in the log, and in this and every later report.",
        )
    options = ["--pool-versions"] if request.form.get("pool_versions") else []
    if (old_trials := request.form.get("old_trials")) in ("pool", "drop"):
        options += ["--old-trials", old_trials]
    start(Work.REPORT, lambda _: outputs.make_report(study, options))
    return to_page("results.page")


@blueprint.post("/results/export")
def make_export() -> ResponseReturnValue:
    study, with_text = current_study(), bool(request.form.get("with_text"))
    start(Work.EXPORT, lambda _: outputs.make_export(study, with_text=with_text))
    return to_page("results.page")


@blueprint.get("/results/report.html")
def read_report() -> Response:
    response = send_file(_ready(outputs.REPORT).path)
    response.headers.update(REPORT_HEADERS)
    return response


@blueprint.get("/results/report.zip")
def report_zip() -> Response:
    return _zip(outputs.REPORT, "report")


@blueprint.get("/results/export.zip")
def export_zip() -> Response:
    return _zip(outputs.EXPORT, "export")


@blueprint.get(f"/results/{FROZEN_FILE}")
def frozen() -> Response:
    study = current_study()
    if frozen_design(study) is None:
        abort(404, "The design is frozen when the first block opens.")
    return download(frozen_text(study), FROZEN_FILE, "application/json")


def _open_blocks() -> list[int]:
    with current_study().read() as db:
        return [n for n, state in blocks.states(db).items() if state == blocks.BlockState.OPEN]


def _ready(name: str) -> Download:
    output = outputs.download(current_study(), name)
    if output is None:
        abort(404, "That has not been made yet. Make it on the Results page.")
    if why := output.why_out_of_date:
        abort(410, f"That is out of date, because {why}. Make it again on the Results page.")
    if output.is_behind and "interim" not in request.args:
        abort(make_response(to_page("results.page")))  # which says so, and offers it as interim
    return output


def _zip(name: str, kind: str) -> Response:
    output = _ready(name)
    stem = f"{'interim-' if output.is_behind else ''}{kind}-{output.made_at:%Y-%m-%d}"
    packed = outputs.zipped(output.path.parent, stem)
    return send_file(packed, as_attachment=True, download_name=f"{stem}.zip")
