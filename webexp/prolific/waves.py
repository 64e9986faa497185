"""The waves of recruiting, and how many places the newest one needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, delete, select

from studydb.db import meta
from studydb.db.database import upsert
from studydb.db.tables import listings, participants, submissions
from studydb.participants.places import count_places, places
from studydb.participants.submissions import IN_PROGRESS, PLACE_GIVEN_BACK, UNKNOWN
from studydb.study import Study
from thinkcost.webexp.prolific.client import Client, Listing, Refused

DRAFT = "UNPUBLISHED"
# In `meta`: the study last synced, and how many of its places went to people with no row here.
STRANGERS = "prolific_strangers"


def waves(db: Connection) -> Sequence[Row[Any]]:
    return db.execute(select(listings).order_by(listings.c.wave)).all()


def remember(db: Connection, wave: int, listing: Listing) -> None:
    seen = {
        "study_id": listing.id,
        "status": listing.status,
        "places": listing.total_available_places,
        "reward_cents": listing.reward,
    }
    row = upsert(db, listings).values(wave=wave, **seen)
    db.execute(row.on_conflict_do_update(index_elements=["wave"], set_=seen))


def refresh(study: Study, client: Client) -> list[tuple[int, Listing]]:
    """Each wave as Prolific has it now. A draft that was deleted there is forgotten."""
    with study.read() as db:
        known = waves(db)
    found = []
    for row in known:
        try:
            found.append((row.wave, client.listing(row.study_id)))
        except Refused as refusal:
            if (refusal.status, row.status) != (404, DRAFT):
                raise
            with study.write() as db:
                db.execute(delete(listings).where(listings.c.wave == row.wave))
    with study.write() as db:
        for wave, listing in found:
            remember(db, wave, listing)
    return found


def spends_place(status: str | None, *, finished: bool) -> bool:
    """Whether a submission has used up one of Prolific's places for good."""
    if status is None or status in IN_PROGRESS:
        return finished
    return status not in (*PLACE_GIVEN_BACK, UNKNOWN)


@dataclass(frozen=True)
class Need:
    short: dict[int, int]  # by open block, the usable people still to come
    places: int  # the total that Prolific must offer for that
    offered: int | None  # unknown for a study made by hand

    @property
    def top_up(self) -> bool:
        return bool(self.short) and (self.offered is None or self.places > self.offered)

    def __str__(self) -> str:
        if not self.short:
            return "No open block needs more people."
        needs = ", ".join(f"block {block} needs {n} more" for block, n in self.short.items())
        if self.offered is None:
            return f"{needs.capitalize()}: raise places to {self.places}, if Prolific has fewer."
        if self.top_up:
            return f"{needs.capitalize()}: raise places to {self.places}."
        return f"{needs.capitalize()}. Prolific's {self.offered} places are enough for that."


def need(study: Study) -> Need | None:
    """Places spent, plus usable people lacking. None until a published study has been synced.

    People under way count as neither, so the total is the same before and after they finish well.
    """
    places(study)  # brings the verdicts up to the rules, so that one snapshot serves below
    with study.read() as db:
        synced = meta.get(db, STRANGERS)
        newest = next((wave for wave in reversed(waves(db)) if wave.status != DRAFT), None)
        if synced is None or (newest and newest.study_id != synced["study_id"]):
            return None
        entered = db.execute(
            select(submissions.c.status, participants.c.status)
            .outerjoin(participants)
            .where(submissions.c.study_id == synced["study_id"])
        )
        spent = sum(spends_place(there, finished=here == "completed") for there, here in entered)
        wanted = study.settings.design.people_per_block
        short = {
            block.block: wanted - block.usable
            for block in count_places(db, study)
            if block.state == "open" and block.usable < wanted
        }
    total = synced["places"] + spent + sum(short.values())
    return Need(short, total, newest.places if newest else None)
