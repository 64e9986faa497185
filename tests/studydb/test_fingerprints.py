from datetime import date
from decimal import Decimal

import pytest

from studydb.fingerprints import OutOfDate, fingerprint, require_current, why_out_of_date

SOURCES = {"the reward": Decimal("2.50"), "countries & dates": [{"US", "GB"}, date(2026, 1, 2)]}


def test_the_same_sources_in_any_order_are_current():
    assert fingerprint(SOURCES) == fingerprint(dict(reversed(SOURCES.items())))
    assert why_out_of_date(fingerprint(SOURCES), SOURCES) is None


def test_a_source_that_changed_came_or_went_is_named():
    now = {"the reward": Decimal(3), "the title": "Puzzles"}
    assert why_out_of_date(fingerprint(SOURCES), now) == (
        "there were changes to the reward, the title and countries & dates"
    )


@pytest.mark.parametrize("made_from", ["", "nonsense", fingerprint({"the reward": 2})])
def test_what_is_out_of_date_or_has_no_fingerprint_is_refused_with_the_reason(made_from):
    with pytest.raises(OutOfDate) as refusal:
        require_current(made_from, {"the reward": 3}, "The draft", "Make it again.")
    assert str(refusal.value) == (
        "The draft is out of date, because there was a change to the reward. Make it again."
    )
