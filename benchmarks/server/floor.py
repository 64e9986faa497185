"""The floor: a bare Flask endpoint that commits one row a request, under gunicorn's threads."""

import sqlite3
import sys
import threading
from contextlib import closing
from functools import cache
from typing import Any

import psycopg
from flask import Flask, request

from thinkcost.webexp.server.workers import WebServer, listen

app = Flask(__name__)
turn = threading.Lock()  # faster than leaving threads to SQLite's own waiting


TARGET = sys.argv[1]  # a SQLite file, or a PostgreSQL URL
ON_POSTGRESQL = TARGET.startswith("postgresql:")
INSERT = "INSERT INTO floor_rows VALUES " + ("(%s, %s)" if ON_POSTGRESQL else "(?, ?)")


def connect() -> Any:
    if ON_POSTGRESQL:
        return psycopg.connect(TARGET, autocommit=True)
    db = sqlite3.connect(TARGET, timeout=60, isolation_level=None, check_same_thread=False)
    db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
    return db


database = cache(connect)  # one for each worker


@app.post("/api/save")
def save() -> dict[str, bool]:
    answer = request.get_json()["answers"][0]
    with turn:
        database().execute(INSERT, (answer["position"], answer["rt_ms"]))
    return {"ok": True}


class Threaded(WebServer):
    """As Flask is usually served."""

    def load_config(self) -> None:
        self.options |= {"worker_class": "gthread", "threads": 100, "keepalive": 150}
        super().load_config()


if __name__ == "__main__":
    with closing(connect()) as setup:
        setup.execute("CREATE TABLE floor_rows (position INTEGER, rt_ms REAL)")
    server = Threaded(app, listen(int(sys.argv[2])), workers=2)
    print("listening", flush=True)
    server.run()
