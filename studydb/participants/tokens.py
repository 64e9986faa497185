"""The token that stands for one participant, in their page and in their answers file."""

import hmac

from studydb.participants.refusals import Reason, Refusal
from studydb.study import Study


def token_for(study: Study, label: str) -> str:
    """Signs a label with the study's secret, so that the database need hold no token."""
    return f"{label}.{study.keyed_hash(f'token:{label}')[:32]}"


def label_of(study: Study, token: str) -> str:
    label = token.partition(".")[0]
    if not (token.isascii() and hmac.compare_digest(token, token_for(study, label))):
        raise Refusal(Reason.UNKNOWN)
    return label
