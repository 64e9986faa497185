"""Where the study stands. It never shows how tokens and RTs correlate: peeking biases stopping."""

from datetime import UTC, datetime

from flask import Blueprint, render_template

from studydb.db import meta
from studydb.models import samples
from studydb.operations import background, response_times
from studydb.participants import roster, visitors
from studydb.participants.roster import Group
from studydb.payments.recruiting import places_needed
from thinkcost.webexp.admin.checklist import Checklist
from thinkcost.webexp.current import current_study

STALLED_SHOWN = 5

blueprint = Blueprint("overview", __name__)


@blueprint.get("")
@blueprint.get("/")
def page() -> str:
    study = current_study()
    with study.read() as db:
        simulated = meta.is_simulated(db)
    responses, is_due = response_times.follow(study)
    return render_template(
        "admin/overview.html",
        checklist=Checklist(study),
        counts=roster.count_groups(study, responses.unlike),
        stalled=roster.list_group(study, Group.STALLED, STALLED_SHOWN),
        finished=len(visitors.finishers(study)),
        simulated=simulated,
        need=places_needed(study),
        syncing=background.latest(study, background.Work.SYNC),
        responses=responses,
        is_summary_due=is_due,
        summarizing=background.latest(study, background.Work.RESPONSE_TIMES),
        panel=samples.progress(study),
        at=datetime.now(UTC),
    )
