"""Who is let in, and which place they get."""

from studydb.study import Study


def link_key(study: Study) -> str:
    """Part of the study's link. Anyone can make up ids, but not this."""
    return study.keyed_hash("link")[:16]
