"""Labels for imported people, so that an id which could identify one is never stored."""

import re

from studydb.participants.submissions import person_hash
from studydb.study import Study

# A Prolific id, an MTurk worker id or an email address.
IDENTITY = re.compile(r"[0-9a-fA-F]{24}|(?<![A-Z0-9])A(?=[A-Z]*\d)[A-Z0-9]{11,14}|.@.")


def label_of(study: Study, participant_id: str) -> str:
    if IDENTITY.search(participant_id):
        return f"anon-{person_hash(study, participant_id)[:12]}"
    return participant_id
