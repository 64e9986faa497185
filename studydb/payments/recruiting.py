"""How many places Prolific must offer, to fill the open blocks."""

from dataclasses import dataclass

from sqlalchemy import Connection, select

from studydb.db import tables as t
from studydb.participants import state
from studydb.participants.places import count_places, places
from studydb.participants.record import Kind
from studydb.participants.submissions import SubmissionStatus
from studydb.payments.listings import Listing, ListingStatus, find_listings, places_spent
from studydb.phrases import counted
from studydb.study import Study

PILOT_PLACES = 5


@dataclass(frozen=True)
class Need:
    """What the open blocks still need from the newest listing."""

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

    @property
    def shortfall(self) -> str:
        needs = ", ".join(f"block {block} needs {n} more" for block, n in self.short.items())
        return needs.capitalize()

    @property
    def remedy(self) -> str:
        """What to do to this listing."""
        name = self.listing.name
        if self.offered is None:
            return (
                f"raise places to {self.places} in {name} if it has fewer, "
                "and restart it if it has stopped"
            )
        if self.places > self.offered:
            return f"raise places to {self.places} in {name}"
        if self.top_up:
            return f"restart {name}, which has stopped with places free"
        if self.listing.status == ListingStatus.PAUSED:
            return f"the {self.offered} places of {name} are enough, once you resume it"
        return f"the {self.offered} places of {name} are enough"

    def __str__(self) -> str:
        if not self.short:
            return "No open block needs more participants."
        text = f"{self.shortfall}: {self.remedy}."
        if self.is_pilot and self.top_up:
            new = counted(sum(self.short.values()), "place")
            text = (
                f"{self.shortfall}. {self.listing.name} was the pilot, so give a new study {new}, "
                f"or else {self.remedy}."
            )
        if self.unsynced:
            named = ", ".join(f"…{study_id[-4:]}" for study_id in self.unsynced[:3])
            text += f" That leaves out Prolific study {named}, which isn't synced."
        return text


@dataclass(frozen=True)
class Purpose:
    """What a new listing would recruit for, and the places that this takes."""

    text: str  # such as "a pilot"
    places: int
    is_pilot: bool = False


def places_needed(study: Study) -> Need | None:
    """Add the places spent to the usable participants lacking. Gives None before any sync.

    Those under way count as neither, so the total is the same before and after they finish.
    """
    wanted = study.settings.design.people_per_block
    with state.reading(study) as db:
        known = find_listings(db)
        listing = next((one for one in reversed(known) if not one.is_draft), None)
        if listing is None or listing.synced_at is None:
            return None
        came = t.submissions.c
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
            spent=places_spent(db, listing),
            is_pilot=_sent(db, listing, Kind.PILOT) and not _sent(db, listing, Kind.PROLIFIC),
            unsynced=sorted(db.scalars(unsynced.distinct())),
        )
    return None if need.is_pilot and need.unsynced else need  # the main study is the unsynced one


def purpose(study: Study) -> Purpose:
    """Say what a new listing would fill: the open blocks, or a pilot, or else all the blocks."""
    every = places(study)
    opened = [block for block in every if block.state == "open"]
    if not opened and any(block.state == "pilot" for block in every):
        return Purpose("a pilot, which no analysis uses", PILOT_PLACES, is_pilot=True)
    blocks, each = opened or every, study.settings.design.people_per_block
    text = f"{counted(len(blocks), 'block')} of {counted(each, 'participant')}"
    return Purpose(text, sum(block.open for block in blocks))


def _sent(db: Connection, listing: Listing, kind: Kind) -> bool:
    theirs = select(t.participants.c.id).join(t.submissions).filter_by(study_id=listing.study_id)
    return db.scalar(theirs.where(t.participants.c.kind == kind).limit(1)) is not None
