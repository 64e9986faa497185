"""Wordings, consent forms and frozen designs, kept under the hash of their content."""

import hashlib
import json
from typing import Any

from sqlalchemy import Connection, select

from studydb.db import tables
from studydb.db.database import upsert


def content_hash(body: object) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def store(db: Connection, body: object) -> str:
    digest = content_hash(body)
    db.execute(upsert(db, tables.texts).values(hash=digest, body=body).on_conflict_do_nothing())
    return digest


def fetch(db: Connection, digest: str) -> Any:
    return db.execute(select(tables.texts.c.body).where(tables.texts.c.hash == digest)).scalar_one()
