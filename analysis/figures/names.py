"""What figures call models, conditions and groups."""

from collections.abc import Callable

from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.figures.style import spell
from thinkcost.analysis.labels import shortened

# In characters: two lines beside a plot, or one where a page holds no two for each model.
TWO_LINES, ONE_LINE, MANY_MODELS = 38, 28, 18
ALIGNMENT = "Alignment (r of thinking tokens with response time)"


class Names:
    """Names models and groups. A long name is cut in the same way in every figure."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        everything = [name for one in evidence.data.conditions for name in one.key]
        most = ONE_LINE if len(evidence.data.headline) > MANY_MODELS else TWO_LINES
        short = shortened([*everything, *evidence.data.groups], most, spell)
        self.short: Callable[[str], str] = lambda name: short.get(name, name)

    def __call__(self, model: str, condition: str = "") -> str:
        return self._evidence.label(model, condition, self.short)

    def group(self, name: str) -> str:
        return self._evidence.group(name, self.short)
