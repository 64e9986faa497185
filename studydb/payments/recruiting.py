"""How many places the newest Prolific study must offer, to fill the open blocks."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from studydb.db import tables as t
from studydb.participants import state
from studydb.participants.places import Places, count_places
from studydb.participants.record import Kind
from studydb.participants.submissions import SubmissionStatus
from studydb.payments.listings import SPENDS_PLACE, Listing, ListingStatus, find_listings
from studydb.study import Study


@dataclass(frozen=True)
class Need:
    listing: Listing
    short: dict[int, int]  # by open block, the usable participants still to come
    spent: int  # the listing's places that are used up for good
    is_pilot: bool  # it has sent only pilots so far
    unsynced: list[str]  # other study ids that participants came with

    @property
    def offered(self) -> int | None:
        return self.listing.terms.places if self.listing.terms else None

    @property
    def places(self) -> int:
        """The total to offer. Only a further place starts a completed listing again."""
        needed = self.spent + sum(self.short.values())
        if self.short and self.offered and self.listing.status == ListingStatus.COMPLETED:
            return max(needed, self.offered + 1)
        return needed

    @property
    def top_up(self) -> bool:
        """Whether recruiting will fall short unless the places are raised or it is restarted."""
        # Once a listing awaits review, a return reopens no place by itself.
        stuck = self.listing.status == ListingStatus.AWAITING_REVIEW
        return bool(self.short) and (self.offered is None or self.places > self.offered or stuck)

    def __str__(self) -> str:
        if not self.short:
            return "No open block needs more participants."
        needs = ", ".join(f"block {block} needs {n} more" for block, n in self.short.items())
        text = f"{needs.capitalize()}: {self._advice()}."
        if self.unsynced:
            text += f" That leaves out study {', '.join(self.unsynced[:3])}, which isn't synced."
        return text

    def _advice(self) -> str:
        name = self.listing.name
        if self.offered is None:
            advice = f"raise places to {self.places} in {name} if it has fewer"
            advice += ", and restart it if it has stopped"
        elif self.places > self.offered:
            advice = f"raise places to {self.places} in {name}"
        elif self.top_up:
            advice = f"restart {name}, which has stopped with places free"
        else:
            paused = ", but it is paused" * (self.listing.status == ListingStatus.PAUSED)
            return f"the {self.offered} places of {name} are enough{paused}"
        if self.is_pilot:
            new = sum(self.short.values())
            return f"{name} was the pilot, so give a new study {new} places, or else {advice}"
        return advice


def places_needed(study: Study) -> Need | None:
    """Places spent, plus usable participants lacking. None until the newest listing is synced.

    Those under way count as neither, so the total is the same before and after they finish well.
    """
    wanted = study.settings.design.people_per_block
    with state.reading(study) as db:
        known = find_listings(db)
        listing = next((one for one in reversed(known) if not one.is_draft), None)
        if listing is None or listing.synced_at is None:
            return None
        came = t.submissions.c
        spent = select(func.count()).where(came.study_id == listing.study_id, SPENDS_PLACE)
        unsynced = select(came.study_id).where(
            came.study_id.not_in([one.study_id for one in known if one.synced_at]),
            came.status.is_distinct_from(SubmissionStatus.UNKNOWN),
        )
        need = Need(
            listing=listing,
            short={
                block.block: wanted - block.usable
                for block in count_places(db, study)
                if block.state == "open" and block.usable < wanted
            },
            spent=listing.absent_spent + db.execute(spent).scalar_one(),
            is_pilot=_sent(db, listing, Kind.PILOT) and not _sent(db, listing, Kind.PROLIFIC),
            unsynced=sorted(db.scalars(unsynced.distinct())),
        )
    return None if need.is_pilot and need.unsynced else need  # the main study is the unsynced one


def places_for_new_listing(blocks: Sequence[Places]) -> int | None:
    """Those of the open blocks, or before any is open of all. None during a pilot."""
    if opened := [block for block in blocks if block.state == "open"]:
        return sum(block.open for block in opened)
    if any(block.state == "pilot" for block in blocks):
        return None
    return sum(block.open for block in blocks)


def _sent(db: Connection, listing: Listing, kind: Kind) -> bool:
    theirs = select(t.participants.c.id).join(t.submissions).filter_by(study_id=listing.study_id)
    return db.scalar(theirs.where(t.participants.c.kind == kind).limit(1)) is not None
