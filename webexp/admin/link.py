"""The page of a study whose participants come by a link: the link, and who has finished."""

from flask import Blueprint, Response, render_template, request

from studydb.participants import visitors
from studydb.participants.recruiters import LinkRecruiter
from studydb.payments.codes import completion_code
from studydb.study import Study
from thinkcost.webexp.admin.forms import PAGE_ROWS, download, rows_skipped
from thinkcost.webexp.current import current_study

blueprint = Blueprint("link", __name__)


def study_link(study: Study) -> str:
    return LinkRecruiter(study).link(request.url_root)


@blueprint.get("/link")
def page() -> str:
    study, skip = current_study(), rows_skipped()
    finishers = visitors.finishers(study)
    return render_template(
        "admin/link.html",
        link=study_link(study),
        code=completion_code(study, "completed"),
        ids=[one.recruiter_id for one in finishers if one.recruiter_id],
        rows=finishers[::-1][skip : skip + PAGE_ROWS],
        skip=skip,
        total=len(finishers),
    )


@blueprint.get("/link/finished.csv")
def finished() -> Response:
    return download(visitors.finishers_csv(current_study()), "finished.csv", "text/csv")
