"""What a report tells of a study beyond its frames. It is read at once, so the study may close."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

import pandas as pd

from studydb.db import meta
from studydb.design import freeze, interim, wording
from studydb.design.items import PRACTICE, Item, all_items
from studydb.io.imports.stored import skipped_time_outs
from studydb.models.traces import read_traces
from studydb.participants import erasures
from studydb.participants.period import recruiting_period
from studydb.participants.submissions import unchecked_participants
from studydb.payments.facts import PayFacts, pay_facts
from studydb.settings import Settings
from studydb.settings.analysis import Variant
from studydb.settings.design import Wording
from studydb.study import Study
from thinkcost.analysis.conditions import ConditionKey
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.selection import Selection

# Whole traces would make a page of hundreds of megabytes, so it keeps the two ends of each.
LONGEST_TRACE = 2000  # characters
ALL_TRACES = 4_000_000  # bytes
# ART's splits, by the SHA-256 of their files, for a study that was made from a copy of one.
ART_FILES = {
    "93bd86eb8961583b2181ac0834cd9bd26da3fd822f043a4d5bc7bda61a08834f": "test",
    "e8a7f2e50aa3812c1e998843888bc94519b2b1aae146a368799eedb235d3c51c": "development",
}

Prompt = tuple[ConditionKey, str]


@dataclass(frozen=True)
class Provenance:
    """The facts about a study. The defaults describe data that came with no study."""

    name: str = ""
    settings: Settings | None = None
    wording: Wording | None = None
    source: Mapping[str, str] = field(default_factory=dict)  # of the items
    practice_items: int = 0
    pool: int = 0  # all the items that the blocks were drawn from, if any were left over
    items_in_study: int = 0  # of which a variant may keep fewer
    prompts: Sequence[Prompt] = ()
    period: tuple[datetime, datetime] | None = None  # in which participants were recruited
    pay: PayFacts | None = None
    erased: int = 0
    time_outs: int | None = None  # that imports skipped, where that is known
    unchecked: int = 0  # participants whom Prolific has never confirmed
    frozen_on: datetime | None = None
    frozen_hash: str = ""
    deviations: Sequence[str] = ()
    interim_analyses: int = 0  # those made while a block was open
    selection: Selection = field(default_factory=Selection)
    variant_name: str = ""
    variant: Variant | None = None
    traces: Mapping[int, str] = field(default_factory=dict)  # of `shown_samples`, by their id
    studies: Mapping[str, "Provenance"] = field(default_factory=dict)  # where several are compared

    @property
    def art_split(self) -> str:
        """Which split of ART the items come from, or "" if they are not ART's."""
        downloaded = self.source.get("items") == "ART's test split"
        return "test" if downloaded else ART_FILES.get(self.source.get("sha256", ""), "")


def read_provenance(
    study: Study,
    data: Dataset,
    selection: Selection,
    variant_name: str,
    variant: Variant | None,
    items_in_study: int,
) -> Provenance:
    return replace(
        _read_study(study, data, selection),
        variant_name=variant_name,
        variant=variant,
        items_in_study=items_in_study,
        traces=_traces(study, shown_samples(data)["sample_id"].tolist()),
    )


def read_several(studies: Mapping[str, Study], data: Dataset, selection: Selection) -> Provenance:
    each = {name: _read_study(one, data.groups[name], selection) for name, one in studies.items()}
    return Provenance(studies=each)


def _read_study(study: Study, data: Dataset, selection: Selection) -> Provenance:
    frozen, deviations = freeze.frozen_design(study), freeze.deviations(study)
    pay, unchecked = pay_facts(study), unchecked_participants(study)
    with study.read() as db:
        items = all_items(db)
        blocks = Counter(item.block for item in items)
        return Provenance(
            name=study.settings.name,
            settings=study.settings,
            wording=study.wording,
            source=meta.get(db, "source") or {},
            practice_items=blocks[PRACTICE],
            pool=len(items) if blocks[None] else 0,
            prompts=_prompts(study, data, [item for item in items if item.block and item.has_text]),
            period=recruiting_period(db),
            pay=pay,
            erased=erasures.erased_count(db),
            time_outs=skipped_time_outs(db),
            unchecked=unchecked,
            frozen_on=datetime.fromisoformat(frozen["design"]["frozen_on"]) if frozen else None,
            frozen_hash=frozen["sha256"] if frozen else "",
            deviations=deviations,
            interim_analyses=interim.count_interim_analyses(db),
            selection=selection,
        )


def _prompts(study: Study, data: Dataset, items: Sequence[Item]) -> list[Prompt]:
    """Give the prompt of each version of each condition, with placeholders for an item's text.

    A version records its prompt for an item with two options. Where the words around the item are
    still the study's, they are swapped for those of the commonest response format.
    """
    if not items:
        return []
    ((options, _),) = Counter(len(item.options) for item in items).most_common(1)
    words = study.wording.model_copy(update={"instructions": ""})
    lines = tuple("{context}" for _ in words.context_labels or [""])
    recorded = Item("", lines, ("{first}", "{second}"), "A")
    usual = next(item for item in items if len(item.options) == options)
    usual = replace(usual, context=lines, options=("{option}",) * options)
    prompts = []
    for version in data.frames.versions.itertuples():
        if text := version.spec.get("prompt"):
            for steps in (False, True):
                old, new = (wording.prompt(words, i, step_by_step=steps) for i in (recorded, usual))
                text = text.replace(old, new)
            prompts.append((ConditionKey(version.model, version.condition), text))
    return list(dict.fromkeys(prompts))


def _traces(study: Study, sample_ids: list[int]) -> dict[int, str]:
    """Read these samples' traces, each cut so that all fit in `ALL_TRACES`."""

    def read(some: list[int], most: int) -> dict[int, str]:
        with study.read() as db:
            return {t.sample_id: t.trace or t.answer_text for t in read_traces(db, some, most=most)}

    few = "".join(read(sample_ids[:: len(sample_ids) // 50 + 1], LONGEST_TRACE).values())
    bytes_a_character = len(few.encode()) / len(few) if few else 1
    most = round(ALL_TRACES / bytes_a_character / max(len(sample_ids), 1))
    return read(sample_ids, min(LONGEST_TRACE, max(most, 40)))


def shown_samples(data: Dataset) -> pd.DataFrame:
    """Choose one sample of each item for each model and condition."""
    # In the item's own order where possible, so that the trace's A is the page's A.
    samples = data.frames.samples.sort_values(["rotation", "excluded", "run"])
    return samples.drop_duplicates(["model", "condition", "item_id"])
