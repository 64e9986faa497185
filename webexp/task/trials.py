"""Writes a trial as the JSON that the participant's page reads."""

from studydb.design.wording import Stimulus
from studydb.participants.stimuli import Trial


def stimulus_json(stimulus: Stimulus) -> dict[str, object]:
    return {
        "context": [line._asdict() for line in stimulus.context],
        "question": stimulus.question,
        "options": stimulus.options,
    }


def trial_json(trial: Trial) -> dict[str, object]:
    shown = {"position": trial.position, **stimulus_json(trial.stimulus)}
    if trial.solution is not None:  # only a practice trial has one
        shown["solution"] = trial.solution
    return shown
