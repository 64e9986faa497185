from types import SimpleNamespace

import pytest

from studydb.participants.exclusions import TrialInputs, exclusion_reason
from studydb.settings.design import Rules


def reason(rts_ms=(9000,) * 40, words=30, failed_checks=0, marks=("",), **own):
    usual = {"kind": "prolific", "status": "completed", "planned": 40}
    participant = SimpleNamespace(**usual | {"returned": False, "set_aside": None} | own)
    trials = [
        TrialInputs("main", rt, True, marks[n % len(marks)], words) for n, rt in enumerate(rts_ms)
    ]
    trials += [TrialInputs("attention", 2000, False, None, None)] * failed_checks
    return exclusion_reason(participant, trials, Rules())


def answered(count):
    return {"rts_ms": [9000] * count}


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({}, None),
        ({"rts_ms": [1500] * 40}, None),
        ({"rts_ms": [1499] * 21 + [9000] * 19}, "too_fast"),
        ({"rts_ms": [120_001] * 4 + [9000] * 36}, None),
        ({"rts_ms": [120_001] * 5 + [9000] * 35}, "away"),
        (answered(36), None),
        (answered(35), "incomplete"),
        (answered(0), "incomplete"),
        (answered(3) | {"planned": None}, None),
        ({"failed_checks": 1}, None),
        ({"failed_checks": 2}, "attention"),
        ({"marks": ["attention"]}, "attention"),
        ({"marks": ["attention", ""]}, None),
        ({"rts_ms": [400] * 40, "words": 0}, None),
        ({"rts_ms": [400] * 40, "kind": "anonymous"}, None),
        ({"status": "withdrawn"}, "returned"),
        ({"returned": True}, "returned"),
        ({"set_aside": "a bot"}, "manual"),
        ({"rts_ms": [10] * 40, "failed_checks": 2, "set_aside": "a bot"}, "too_fast"),
    ],
)
def test_the_first_rule_that_applies_gives_the_reason(change, rule):
    assert reason(**change) == rule
