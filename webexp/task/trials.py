"""A trial as JSON."""

from studydb.design.wording import Stimulus
from studydb.participants.answers import SIDES
from studydb.participants.stimuli import Trial


def stimulus_json(stimulus: Stimulus) -> dict[str, object]:
    return {
        "context": [line._asdict() for line in stimulus.context],
        "question": stimulus.question,
        "options": stimulus.options,
    }


def trial_json(trial: Trial) -> dict[str, object]:
    shown = {"position": trial.position, **stimulus_json(trial.stimulus)}
    if trial.solution is not None:
        shown["solution"] = trial.solution
    # A page that release 0.1.0 served may still be open at the consent form, and reads these.
    if len(trial.stimulus.options) == len(SIDES):
        shown.update(zip(SIDES, trial.stimulus.options, strict=True))
        if isinstance(trial.solution, int):
            shown["answer"] = SIDES[trial.solution]
    return shown
