"""The floor: a bare Flask endpoint that commits one row a request, under the same gunicorn."""

import sqlite3
import sys
import threading
from functools import cache

from flask import Flask, request

from thinkcost.webexp.server import Server, listen

app = Flask(__name__)
turn = threading.Lock()  # faster than leaving threads to SQLite's own waiting


@cache
def database() -> sqlite3.Connection:
    db = sqlite3.connect(sys.argv[1], timeout=60, isolation_level=None, check_same_thread=False)
    db.execute("PRAGMA synchronous=FULL")
    return db


@app.post("/api/save")
def save() -> dict[str, bool]:
    answer = request.get_json()["answers"][0]
    with turn:
        database().execute("INSERT INTO rows VALUES (?, ?)", (answer["position"], answer["rt_ms"]))
    return {"ok": True}


if __name__ == "__main__":
    setup = sqlite3.connect(sys.argv[1])
    setup.executescript("PRAGMA journal_mode=WAL; CREATE TABLE rows (position, rt_ms)")
    setup.close()
    server = Server(app, listen(int(sys.argv[2])), workers=2)
    print("listening", flush=True)
    server.run()
