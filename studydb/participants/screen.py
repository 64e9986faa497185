"""An estimate of whether the study's largest items fit a small laptop's screen.

The page measures this exactly, but only once a participant has come. The sizes here are those of
static/task/task.css, in pixels, before the page shrinks its text.
"""

import math
import unicodedata

from studydb.design.items import preformatted
from studydb.design.wording import Stimulus
from studydb.participants.stimuli import largest_stimuli
from studydb.study import Study

SMALLEST_SCALE = 0.75
# What a maximised browser leaves of a 1366×768 screen, less the page's margins.
HEIGHT, WIDTH = (624 - 96) / SMALLEST_SCALE, 880 / SMALLEST_SCALE
LINE, LETTER, FIXED_LETTER = 29, 11, 12.5


def fits_a_laptop(study: Study) -> bool:
    with study.read() as db:
        return all(_height(shown) <= HEIGHT for shown in largest_stimuli(db, study.wording))


def _height(shown: Stimulus) -> float:
    height = 28 + _text_height(shown.question, WIDTH)
    for label, text in shown.context:
        height += _text_height(text, WIDTH) + (37 if label else 16)
    if not shown.options:
        return height + 80
    if len(shown.options) == 2:
        return height + 82 + _text_height(shown.options[0], WIDTH / 2 - 60)
    return height + len(shown.options) * (18 + _text_height(shown.options[0], WIDTH - 80))


def _text_height(text: str, width: float) -> float:
    if (block := preformatted(text)) is None:
        return LINE * math.ceil(_columns(text) * LETTER / width)
    rows = block.split("\n")
    return LINE * len(rows) if max(map(_columns, rows)) * FIXED_LETTER <= width else math.inf


def _columns(text: str) -> int:
    """Counts Chinese and other wide characters twice."""
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)
