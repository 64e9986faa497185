"""What figures call models, conditions and groups."""

from collections.abc import Callable

from studydb.settings.models import GREEDY
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.figures.style import spell
from thinkcost.analysis.labels import shortened

LONGEST = 38  # characters: two lines beside a plot
ALIGNMENT = "Alignment (r of thinking tokens with response time)"


class Names:
    """A long name is cut in the same way in every figure."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        everything = [name for arm in evidence.data.arms for name in arm.key]
        short = shortened([*everything, *evidence.data.groups], LONGEST, spell)
        self.short: Callable[[str], str] = lambda name: short.get(name, name)

    def __call__(self, model: str, condition: str = GREEDY) -> str:
        return self._evidence.label(model, condition, self.short)
