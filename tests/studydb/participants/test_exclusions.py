from dataclasses import replace

import pytest

from studydb.participants.exclusions import Conduct, participant_rule
from studydb.settings.design import Rules

GOOD = Conduct([9000] * 40, [30] * 40, planned=40, failed_checks=0, returned=False, set_aside=False)


def answered(count):
    return {"rts_ms": [9000] * count, "word_counts": [30] * count}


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
        ({"marks": frozenset({"attention"})}, "attention"),
        ({"marks": frozenset({"attention", ""})}, None),
        ({"returned": True}, "returned"),
        ({"set_aside": True}, "manual"),
        ({"rts_ms": [10] * 40, "failed_checks": 2, "set_aside": True}, "too_fast"),
    ],
)
def test_the_first_rule_that_applies_gives_the_reason(change, rule):
    assert participant_rule(replace(GOOD, **change), Rules()) == rule
