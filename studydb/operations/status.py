"""Where a study stands, and what to do next."""

from dataclasses import asdict, dataclass

from studydb.db import meta
from studydb.design import blocks
from studydb.models import samples, spool
from studydb.operations.response_times import find_unlike
from studydb.participants import roster, visitors
from studydb.participants.places import Places, places
from studydb.participants.recruiters import recruiter
from studydb.participants.submissions import unchecked_participants
from studydb.payments import listings, pay
from studydb.payments.recruiting import places_needed
from studydb.phrases import counted
from studydb.settings.server import LOCAL_URL
from studydb.study import Study


@dataclass(frozen=True)
class StudyStatus:
    name: str
    simulated: bool
    blocks: list[Places]
    models: list[samples.ConditionProgress]
    owed: int  # participants with saved work who are still to be paid
    link: str | None  # to hand out, if participants come by one
    finished: int  # participants who came by it and finished
    flagged: int
    warnings: list[str]
    next_steps: list[str]  # they name commands

    def as_json(self) -> dict[str, object]:
        return asdict(self) | {"models": [asdict(row) | {"done": row.done} for row in self.models]}


def status(study: Study) -> StudyStatus:
    """Count a study's participants, samples and debts. It asks nothing of Prolific.

    Returns
    -------
    StudyStatus
        Each block's places, each model's progress, what needs attention, and the next steps.
    """
    filled, progress, debts = places(study), samples.progress(study), pay.summary(study)
    with study.read() as db:
        simulated = meta.is_simulated(db)
        obstacles = blocks.obstacles(db, study, [row.block for row in filled])
    warnings, source = debts.warnings, recruiter(study)
    flagged = roster.count_groups(study, find_unlike(study))[roster.Group.FLAGGED]
    steps = [] if simulated else _for_participants(study, filled, obstacles)
    if unchecked := unchecked_participants(study):
        when = "since the last sync" if listings.last_synced(study) else "with no sync so far"
        warnings.append(
            f"{counted(unchecked, 'participant')} came {when}, never checked against Prolific."
        )
        steps.append("Check who Prolific sent: `thinkcost prolific sync`.")
    if debts.owed.people:
        steps.append(f"{debts.owed.people} to pay: `thinkcost prolific owed`.")
    if unsaved := spool.count_unsaved(study.folder):
        warnings.append(
            f"Hidden .unsaved files hold {counted(unsaved, 'reply', 'replies')} from a run that "
            "was stopped or is still going. `thinkcost run` stores them, at no cost."
        )
    if not progress:
        steps.append("Add models with `thinkcost models add`, then `thinkcost run`.")
    elif pending := sum(row.wanted - row.done for row in progress if row.source == "run"):
        steps.append(f"{pending:,} samples are pending: `thinkcost run`.")
    # An analysis while a block is open would be noted in every later report.
    is_open = any(row.state == "open" for row in filled)
    if not is_open and any(row.usable for row in filled) and any(row.done for row in progress):
        steps.append("Write the report: `thinkcost analyze`.")
    return StudyStatus(
        name=study.settings.name,
        simulated=simulated,
        blocks=filled,
        models=progress,
        owed=debts.owed.people,
        link=None if source.pays else source.link(LOCAL_URL),
        finished=len(visitors.finishers(study)),
        flagged=flagged,
        warnings=warnings,
        next_steps=steps,
    )


def _for_participants(study: Study, filled: list[Places], obstacles: list[str]) -> list[str]:
    wanted = study.settings.design.people_per_block
    short = [row for row in filled if row.usable < wanted]
    running = [row for row in filled if row.state != "closed"]
    if any(row.state == "pilot" for row in running):
        return ["A pilot is on. `thinkcost blocks open --all` ends it and starts the study."]
    if not short:
        return ["Every block is full: `thinkcost blocks close --all`."] if running else []
    if missing := sum(wanted - row.usable for row in short if row in running):
        if recruiter(study).pays and (need := places_needed(study)) and need.top_up:
            return [f"{need} `thinkcost prolific top-up` does that." if need.offered else str(need)]
        lacking = counted(missing, "more usable participant")
        return [f"Open blocks need {lacking}. Keep `thinkcost serve` running."]
    which = "--all" if short == filled else " ".join(str(row.block) for row in short)
    if all(row.usable for row in short):  # recruiting was ended early, or the trials were imported
        lacking = counted(sum(wanted - row.usable for row in short), "usable participant")
        reopen = f"Closed blocks lack {lacking}. If you want them: `thinkcost blocks open {which}`."
        return [] if obstacles else [reopen]
    return obstacles or [
        f"Let participants in: `thinkcost check`, then `thinkcost blocks open {which}`."
    ]
