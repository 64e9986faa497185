"""The steps from a new study to its results, and how far this study has come."""

from dataclasses import dataclass
from enum import StrEnum

from studydb.db import log
from studydb.design.blocks import BlockState
from studydb.design.freeze import is_frozen
from studydb.operations import background, outputs, preflight
from studydb.operations.preflight import Finding, Level
from studydb.participants import roster
from studydb.participants.places import places
from studydb.participants.recruiters import recruiter, uses_prolific
from studydb.payments import pay, rates
from studydb.study import Study
from thinkcost.webexp.prolific.client import has_token


class StepState(StrEnum):
    DONE = "done"
    TO_DO = "to do"
    OPTIONAL = "optional"
    SKIPPED = "skipped"
    FIX = "fix"  # a check that fails after the launch, and so holds no later step up


@dataclass(frozen=True)
class LaunchStep:
    name: str  # its part of the launch page
    title: str
    mark: StepState


class Checklist:
    """The facts that the steps turn on. None of them takes the network."""

    def __init__(self, study: Study) -> None:
        self.blocks = places(study)
        with study.read() as db:
            self.frozen = is_frozen(db)
            self.previews = roster.count_previews(db)
            self.pilots = roster.count_pilots(db, study)
            self._last_move = next(iter(log.newest(db, "add", "open", "close")), None)
            self._was_piloting = any(entry.detail["pilot"] for entry in log.newest(db, "open"))
        self.content = preflight.run_check(preflight.content, study)
        self.rate = rates.hourly(study)
        self.fair_pay = preflight.run_check(preflight.fair_pay, study)
        local = (preflight.secrets, preflight.disk, preflight.backups)
        self.server = [preflight.run_check(check, study) for check in local]
        self.address = background.latest(study, background.Work.ADDRESS)
        self.by_link, self._uses_prolific = not recruiter(study).pays, uses_prolific(study)
        self.has_token = has_token(study)
        self.pay = pay.summary(study)
        is_closed = all(block.state == BlockState.CLOSED for block in self.blocks)
        self._is_over = self.frozen and is_closed
        made = (outputs.download(study, name) for name in (outputs.REPORT, outputs.EXPORT))
        self._is_written = self._is_over and all(one and one.is_current for one in made)
        self.target = study.settings.design.people_per_block

    def numbers(self, state: BlockState) -> list[int]:
        return [block.block for block in self.blocks if block.state == state]

    @property
    def unopened(self) -> list[int]:
        """Closed blocks that nobody has answered."""
        closed = (block for block in self.blocks if block.state == BlockState.CLOSED)
        return [block.block for block in closed if not block.taken + block.excluded]

    @property
    def missing(self) -> int:
        """Usable participants that the open blocks still need."""
        return sum(
            max(0, self.target - b.usable) for b in self.blocks if b.state == BlockState.OPEN
        )

    @property
    def piloted(self) -> int:
        return sum(count.finished for count in self.pilots.values())

    @property
    def steps(self) -> list[LaunchStep]:
        frozen, is_over, last = self.frozen, self._is_over, self._last_move
        is_piloting = bool(self.numbers(BlockState.PILOT))
        is_reached = not self.address or self.address.state != background.WorkState.FAILED
        is_waiting = bool(last and last.action == "add") or self._was_piloting
        is_full = all(block.usable >= self.target for block in self.blocks)
        failed = StepState.FIX if frozen else StepState.TO_DO
        preview = _mark(
            self.previews, StepState.SKIPPED if frozen or self.pilots else StepState.TO_DO
        )
        pilot = _mark(self.piloted, StepState.SKIPPED if frozen else StepState.OPTIONAL)
        recruit = (
            _mark(is_full, StepState.SKIPPED) if is_over else _mark(frozen and not self.missing)
        )
        terms = "Set the link and places" if self.by_link else "Set the pay and places"
        steps = [
            LaunchStep("consent", "Fill in the consent form", _mark(_pass(self.content), failed)),
            LaunchStep("terms", terms, _mark(self.by_link or _pass(self.fair_pay), failed)),
            LaunchStep(
                "server", "Check the server", _mark(_pass(*self.server) and is_reached, failed)
            ),
            LaunchStep("preview", "Take the task yourself", preview),
            LaunchStep("token", "Connect Prolific", _mark(self.has_token, StepState.OPTIONAL)),
            LaunchStep("pilot", "Run a pilot", StepState.TO_DO if is_piloting else pilot),
            LaunchStep(
                "open", "Open the blocks", _mark(frozen and not (is_waiting and self.unopened))
            ),
            LaunchStep("recruit", "Recruit until the blocks are full", recruit),
            LaunchStep(
                "close", "Close the blocks", _mark(is_over and not self.pay.recruiting_in_vain)
            ),
            LaunchStep("pay", "Pay everyone", _mark(is_over and not self.pay.owed.people)),
            LaunchStep("results", "Make the report and the export", _mark(self._is_written)),
        ]
        applies = {"token": not self.by_link, "pay": self._uses_prolific}
        return [step for step in steps if applies.get(step.name, True)]

    @property
    def next_step(self) -> LaunchStep | None:
        return next((step for step in self.steps if step.mark == StepState.TO_DO), None)


def _pass(*findings: Finding) -> bool:
    return all(finding.level != Level.FAIL for finding in findings)


def _mark(is_done: object, otherwise: StepState = StepState.TO_DO) -> StepState:
    return StepState.DONE if is_done else otherwise
