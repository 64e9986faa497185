"""What a report tells of a study beyond its frames. It is read at once, so the study may close."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from studydb.db import meta
from studydb.design import freeze, looks
from studydb.models.traces import read_traces
from studydb.participants import erasures
from studydb.participants.submissions import unchecked_participants
from studydb.settings.analysis import Variant
from studydb.settings.design import Wording
from studydb.study import Study
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.selection import Selection

# Whole traces would make a page of hundreds of megabytes, so it keeps the two ends of each.
LONGEST_TRACE = 2000  # characters
ALL_TRACES = 4_000_000  # bytes


@dataclass(frozen=True)
class Provenance:
    """The defaults describe data that came with no study."""

    name: str = ""
    variant_name: str = ""
    variant: Variant | None = None
    selection: Selection = field(default_factory=Selection)
    wording: Wording | None = None
    source: Mapping[str, object] = field(default_factory=dict)
    frozen_on: str = ""
    frozen_hash: str = ""
    deviations: Sequence[str] = ()
    erased: int = 0
    looks: int = 0
    unchecked: int = 0  # participants whom Prolific has never confirmed
    items_in_study: int = 0  # of which a variant may keep fewer
    traces: Mapping[int, str] = field(default_factory=dict)  # of `shown_samples`, by their id


def read_provenance(
    study: Study,
    data: Dataset,
    selection: Selection,
    variant_name: str,
    variant: Variant | None,
    items_in_study: int,
) -> Provenance:
    frozen = freeze.frozen_design(study)
    deviations = freeze.deviations(study)
    unchecked = unchecked_participants(study)
    traces = _traces(study, shown_samples(data)["sample_id"].tolist())
    with study.read() as db:
        return Provenance(
            name=study.settings.name,
            variant_name=variant_name,
            variant=variant,
            selection=selection,
            wording=study.wording,
            source=meta.get(db, "source") or {},
            frozen_on=frozen["design"]["frozen_on"] if frozen else "",
            frozen_hash=frozen["sha256"] if frozen else "",
            deviations=deviations,
            erased=erasures.erased_count(db),
            looks=looks.count_looks(db),
            unchecked=unchecked,
            items_in_study=items_in_study,
            traces=traces,
        )


def read_several(studies: Mapping[str, Study]) -> Provenance:
    """What qualifies any of these studies qualifies their comparison."""
    count = 0
    for study in studies.values():
        with study.read() as db:
            count += looks.count_looks(db)
    return Provenance(
        deviations=[
            f"{n}: {one}" for n, study in studies.items() for one in freeze.deviations(study)
        ],
        looks=count,
        unchecked=sum(map(unchecked_participants, studies.values())),
    )


def _traces(study: Study, sample_ids: list[int]) -> dict[int, str]:
    def read(some: list[int], most: int) -> dict[int, str]:
        with study.read() as db:
            return {t.sample_id: t.trace or t.answer_text for t in read_traces(db, some, most=most)}

    taste = "".join(read(sample_ids[:: len(sample_ids) // 50 + 1], LONGEST_TRACE).values())
    bytes_each = len(taste.encode()) / len(taste) if taste else 1
    most = round(ALL_TRACES / bytes_each / max(len(sample_ids), 1))
    return read(sample_ids, min(LONGEST_TRACE, max(most, 40)))


def shown_samples(data: Dataset) -> pd.DataFrame:
    """One sample for each model and item, from the model's first condition."""
    first = {arm.model: arm.samples for arm in reversed(data.conditions)}
    if not first:
        return data.frames.samples.assign(item=0)
    # In the item's own order where possible, so that the trace's A is the page's A.
    samples = pd.concat(first.values()).sort_values(["rotation", "excluded", "run"], kind="stable")
    return samples.drop_duplicates(["model", "item"])
