"""Where a study stands, and what to do next."""

from dataclasses import asdict, dataclass
from typing import Any

from studydb.db import meta
from studydb.design import blocks
from studydb.models import samples
from studydb.participants.places import Places, places
from studydb.payments import pay
from studydb.study import Study
from thinkcost.webexp.prolific.waves import need


@dataclass(frozen=True)
class Standing:
    name: str
    simulated: bool
    blocks: list[Places]
    models: list[samples.Progress]
    owed: int  # people with saved work who are not yet paid
    next_steps: list[str]

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"models": [asdict(row) | {"done": row.done} for row in self.models]}


def standing(study: Study) -> Standing:
    filled, progress, owed = places(study), samples.progress(study), len(pay.owed(study))
    with study.read() as db:
        simulated = meta.is_simulated(db)
        obstacles = blocks.obstacles(db, study, [row.block for row in filled])
    steps = [] if simulated else _for_people(study, filled, obstacles)
    if owed:
        steps.append(f"{owed} to pay: `thinkcost prolific owed`.")
    if not progress:
        steps.append("Switch a model on in study.toml, then `thinkcost run`.")
    elif due := sum(row.wanted - row.done for row in progress if row.source == "run"):
        steps.append(f"{due:,} samples are missing: `thinkcost run`.")
    if any(row.usable for row in filled) and any(row.done for row in progress):
        steps.append("Write the report: `thinkcost analyze`.")
    return Standing(study.settings.name, simulated, filled, progress, owed, steps)


def _for_people(study: Study, filled: list[Places], obstacles: list[str]) -> list[str]:
    wanted = study.settings.design.people_per_block
    short = [row for row in filled if row.usable < wanted]
    running = [row for row in filled if row.state != "closed"]
    if any(row.state == "pilot" for row in running):
        return ["A pilot is on. `thinkcost blocks open --all` ends it and starts the study."]
    if not short:
        return ["Every block has its people: `thinkcost blocks close --all`."] if running else []
    if missing := sum(wanted - row.usable for row in short if row in running):
        if (wanting := need(study)) and wanting.top_up:
            return [f"{wanting} `thinkcost prolific top-up` does that."]
        return [f"Open blocks need {missing} more usable people. Keep `thinkcost serve` running."]
    which = "--all" if short == filled else " ".join(str(row.block) for row in short)
    return obstacles or [f"Let people in: `thinkcost check`, then `thinkcost blocks open {which}`."]
