"""Completion codes. They come from the study's secret, so a shared study.toml gives none away."""

from typing import Literal

from studydb.study import Study

Outcome = Literal["completed", "no_consent", "incompatible_device", "failed_comprehension"]


def completion_code(study: Study, outcome: Outcome) -> str:
    return study.keyed_hash(f"code:{outcome}")[:8].upper()
