"""A stand-in for Prolific, which has no sandbox. It keeps Prolific's rules and its traps.

Where the OpenAPI file is present, each request and reply is checked against it, and misfits are
collected in `faults`. To rehearse by hand, run `python -m tests.support.prolific`.
"""

import argparse
import logging
import math
import secrets
import threading

from flask import Flask, abort, jsonify, redirect, request
from werkzeug.serving import make_server

from tests.support import prolific_spec
from tests.support.prolific_site import Site

TOKEN = "stand-in-token"
WORKSPACE, PROJECT = "a" * 24, "b" * 24
PAGE = 20
TRANSITIONS = {
    ("UNPUBLISHED", "PUBLISH"): "ACTIVE",
    ("ACTIVE", "PAUSE"): "PAUSED",
    ("ACTIVE", "STOP"): "COMPLETED",
    ("SCHEDULED", "CANCEL_PUBLISH"): "UNPUBLISHED",
    ("PAUSED", "STOP"): "COMPLETED",
}
EDITABLE_ONCE_PUBLISHED = {"internal_name", "total_available_places"}


def _refuse(status, detail):
    error = {"status": status, "error_code": 140000 + status, "title": "Error", "detail": detail}
    reply = jsonify(error=error)
    reply.status_code = status
    abort(reply)


class StandIn(Site):
    """The site's API, served on loopback."""

    def __init__(self, port=0):
        super().__init__()
        self.checked = prolific_spec.OPENAPI.exists()
        self.currency, self.funds = "USD", 10_000_000
        self.workspaces = {WORKSPACE: [PROJECT]}
        self.publishing_reads = 0  # how often a study is read as PUBLISHING before it is ACTIVE
        self.busy = False  # whether every request gets a 503
        self.answering = threading.Event()  # requests hang while this is cleared
        self.answering.set()
        self.requests, self.faults = [], []
        self.links = True  # whether pages carry `_links`, which the OpenAPI file doesn't promise
        self._failures = []
        self.app = self._app()
        self._server = make_server("127.0.0.1", port, self.app, threaded=True)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {"PROLIFIC_API_URL": f"{self.url}/api/v1/", "PROLIFIC_TOKEN": TOKEN}

    def __enter__(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    def fail(self, method, ending, status=504, *, done=False, times=1):
        """Answer the next matching requests with an error; if `done`, after doing what they ask."""
        self._failures += [(method, ending, status, done)] * times

    def stop_failing(self):
        self._failures = []

    def _app(self):
        app = Flask(__name__)
        routes = {
            "GET users/me/": lambda: {"id": "c" * 24, "email": "researcher@example.org"},
            "GET workspaces/": lambda: self._slice(
                [{"id": x, "title": "Lab"} for x in self.workspaces]
            ),
            "GET workspaces/<id>/projects/": lambda id: self._slice(
                [self._project(project) for project in self.workspaces[id]]
            ),
            "GET workspaces/<id>/balance/": lambda id: {
                "currency_code": self.currency,
                "available_balance": self.funds,
            },
            "GET projects/<id>/": self._project,
            "GET projects/<id>/studies/": lambda id: self._page(list(self.studies.values())[::-1]),
            "GET filters/": self._filters,
            "POST study-cost-calculator/": lambda: {"total_cost": self._cost(request.json)},
            "POST studies/": self._create,
            "GET studies/<id>/": self._read_study,
            "PATCH studies/<id>/": self._update,
            "POST studies/<id>/transition/": self._transition,
            "GET submissions/": lambda: self._page(
                self.of(self._study(request.args["study"])["id"])
            ),
            "GET submissions/<id>/": self._submission,
            "POST submissions/bulk-approve/": self._approve,
            "POST submissions/bonus-payments/": self._set_up_bonuses,
            "POST bulk-bonus-payments/<id>/pay/": self._pay_bonuses,
        }
        for name, view in routes.items():
            method, path = name.split()
            app.add_url_rule(f"/api/v1/{path}", name, self._api(app, view), methods=[method])

        @app.get("/start")
        def start():
            visit = self.start(request.args.get("participant"))
            return redirect(visit.url) if visit else ("No place is on offer.", 409)

        @app.get("/submit/<submission>/<code>")
        def submit(submission, code):
            self.submit(submission, code)
            return self.submissions[submission]

        @app.get("/end/<submission>/<status>")
        def end(submission, status):
            self.end(submission, status)
            return self.submissions[submission]

        @app.get("/days/<int:days>")
        def days(days):
            self.pass_days(days)
            return self.submissions

        @app.get("/bonus/<submission>/<amount>")
        def bonus(submission, amount):
            self.pay_bonuses(self.submissions[submission]["study"], f"{submission},{amount}")
            return self.paid

        @app.get("/minutes")
        def minutes():
            self.deliver_bonuses()
            return self.bonus_payments

        app.get("/export.csv")(self.export)
        app.get("/")(
            lambda: {
                "studies": self.studies,
                "submissions": self.submissions,
                "paid": self.paid,
                "faults": self.faults,
            }
        )
        return app

    def _api(self, app, view):
        def answer(**arguments):
            self.answering.wait()
            if self.busy:
                return "<h1>Busy</h1>", 503
            with self._lock:
                method, route = request.method, request.url_rule.rule
                self.requests.append((method, request.path.removeprefix("/api/v1/")))
                if request.headers.get("Authorization") != f"Token {TOKEN}":
                    return {"detail": "Invalid token."}, 401
                if self.checked:
                    body = request.get_json(silent=True)
                    # The file leaves out how workspaces and projects are paged.
                    query = request.args.keys() - {"limit", "offset"}
                    self._note(prolific_spec.request_faults(method, route, query, body))
                due = (f for f in self._failures if f[0] == method and request.path.endswith(f[1]))
                if failure := next(due, None):
                    self._failures.remove(failure)
                    if failure[3]:
                        view(**arguments)
                    return "<h1>Gateway trouble</h1>", failure[2]
                reply = app.make_response(view(**arguments))
                if self.checked:
                    self._note(
                        prolific_spec.reply_faults(method, route, reply.status_code, reply.json)
                    )
                return reply

        return answer

    def _note(self, faults):
        self.faults += [f"{request.method} {request.path}: {fault}" for fault in faults]

    def _page(self, rows):
        number = int(request.args.get("page", 1))
        if number > 1 and (number - 1) * PAGE >= len(rows):
            _refuse(404, "Invalid page.")
        following = f"{request.base_url}?page={number + 1}" if number * PAGE < len(rows) else None
        links = {"_links": {"next": {"href": following}}} if self.links else {}
        return {"results": rows[(number - 1) * PAGE : number * PAGE], **links}

    def _slice(self, rows):
        start = int(request.args.get("offset", 0))
        end = start + int(request.args.get("limit", PAGE))
        following = f"{request.base_url}?limit={PAGE}&offset={end}" if end < len(rows) else None
        links = {"_links": {"next": {"href": following}}} if self.links else {}
        return {"results": rows[start:end], **links}

    def _project(self, id):
        for workspace, projects in self.workspaces.items():
            if id in projects:
                return {"id": id, "title": "Reasoning", "type": "PRIVATE", "workspace": workspace}
        return _refuse(404, "Not found.")

    def _submission(self, id):
        row = self.submissions.get(id) or _refuse(404, "Not found.")
        renamed = {
            "participant_id": "participant",
            "study": "study_id",
            "study_code": "entered_code",
        }
        detail = {renamed.get(name, name): value for name, value in row.items()}
        return detail | {"bonus_payments": self.bonus_payments.get(id, [])}

    def _filters(self):
        listed = [{"filter_id": k, "type": "select", "choices": v} for k, v in self.choices.items()]
        return {"results": [{"filter_id": "age", "type": "range", "min": 18, "max": 100}, *listed]}

    def _cost(self, study):
        return study["reward"] * study["total_available_places"] * 4 / 3

    def _study(self, id):
        return self.studies.get(id) or _refuse(404, "Not found.")

    def _read_study(self, id):
        study = self._study(id)
        if study["status"] == "PUBLISHING":
            self.publishing_reads -= 1
            if self.publishing_reads < 0:
                study["status"], self.publishing_reads = "ACTIVE", 0
        return study

    def _validate(self, study):
        minutes = study["estimated_completion_time"]
        if study["maximum_allowed_time"] < 2 + 2 * minutes + 2 * math.sqrt(minutes):
            _refuse(400, {"maximum_allowed_time": ["Too short."]})
        if study["reward"] * 60 / minutes < {"USD": 800, "GBP": 600}[self.currency]:
            _refuse(400, {"reward": ["Below the minimum hourly rate."]})
        for chosen in study["filters"]:
            if not set(chosen["selected_values"]) <= set(self.choices.get(chosen["filter_id"], ())):
                _refuse(400, {"filters": [f"Bad value for {chosen['filter_id']}."]})

    def _create(self):
        self._validate(request.json)
        return self.add_study(**request.json), 201

    def _update(self, id):
        study = self._study(id)
        changed = {**study, **request.json}
        self._validate(changed)
        if study["status"] != "UNPUBLISHED":
            if set(request.json) - EDITABLE_ONCE_PUBLISHED:
                _refuse(400, "A published study can't be changed so.")
            if changed["total_available_places"] < study["total_available_places"]:
                _refuse(400, {"total_available_places": ["Only increasing is allowed."]})
            self.raise_places(id, changed["total_available_places"])
        study.update(request.json)
        return study

    def _transition(self, id):
        study = self._study(id)
        if request.json["action"] == "START" and self.restart(id):
            return study
        status = TRANSITIONS.get((study["status"], request.json["action"]))
        if status is None:
            _refuse(400, f"A study that is {study['status']} can't do that.")
        if request.json["action"] == "PUBLISH" and self._cost(study) > self.funds:
            _refuse(400, "Insufficient funds.")
        study["status"] = "PUBLISHING" if status == "ACTIVE" and self.publishing_reads else status
        return study

    def _approve(self):
        rows = [self.submissions[id] for id in request.json["submission_ids"]]
        if any(row["status"] != "AWAITING REVIEW" for row in rows):
            _refuse(400, ["Only submissions awaiting review can be approved."])
        for row in rows:
            self.end(row["id"], "APPROVED")
        return jsonify("The request to bulk approve has been made successfully.")

    def _set_up_bonuses(self):
        study, text = request.json["study_id"], request.json["csv_bonuses"]
        try:
            amount = sum(cents for _, cents in self.read_bonuses(study, text))
        except (KeyError, ValueError, ArithmeticError):
            _refuse(400, {"csv_bonuses": ["A line is malformed, or names nobody in the study."]})
        bulk = {"id": secrets.token_hex(12), "study": study, "amount": amount, "fees": amount / 3}
        bulk |= {"vat": 0, "total_amount": amount * 4 / 3}
        self.bulk_bonuses[bulk["id"]] = bulk, text
        return bulk, 201

    def _pay_bonuses(self, id):
        bulk, text = self.bulk_bonuses.get(id) or _refuse(404, "Not found.")
        if bulk["total_amount"] > self.funds:
            _refuse(400, "Insufficient funds.")
        self.pay_bonuses(bulk["study"], text)
        return jsonify("The bonuses will be paid asynchronously."), 202


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8900)
    with StandIn(parser.parse_args().port) as prolific:
        print(*(f"export {name}={value}" for name, value in prolific.env.items()), sep="\n")
        print(f"# Checked against the OpenAPI file: {'yes' if prolific.checked else 'no'}")
        print(f"# {prolific.url}/start                       take a place, and go to the study")
        print(f"# {prolific.url}/submit/SESSION_ID/CODE      enter a completion code")
        print(f"# {prolific.url}/end/SESSION_ID/RETURNED     or TIMED-OUT, or any status")
        print(f"# {prolific.url}/bonus/SESSION_ID/1.50       pay a bonus by hand")
        print(f"# {prolific.url}/minutes                     let bonuses arrive")
        print(f"# {prolific.url}/days/21                     let days pass")
        print(
            f"# {prolific.url}/export.csv                  the export; / shows everything",
            flush=True,
        )
        threading.Event().wait()


if __name__ == "__main__":
    main()
