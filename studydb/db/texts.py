"""Wordings, consent forms and frozen designs, kept under the hash of their content."""

import hashlib
import json
from typing import Any

from sqlalchemy import Connection, select

from studydb.db import tables
from studydb.db.database import insert_new


def content_hash(body: object) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def store(db: Connection, body: object) -> str:
    digest = content_hash(body)
    insert_new(db, tables.texts, [{"hash": digest, "body": body}])
    return digest


def fetch(db: Connection, digest: str) -> Any:
    return db.execute(select(tables.texts.c.body).filter_by(hash=digest)).scalar_one()
