"""The stand-in's rules: what participants, the researcher and the clock do on Prolific's site.

It keeps its own ledger of money, and shares no code with thinkcost.
"""

import csv
import io
import secrets
import threading
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal

FREES_PLACE = ("RETURNED", "TIMED-OUT", "REJECTED", "SCREENED OUT")


@dataclass(frozen=True)
class Visit:
    """One person's submission, and the link that Prolific sends them to."""

    participant: str
    study: str
    submission: str
    url: str


def _now():
    return datetime.now(UTC).isoformat()


class Site:
    def __init__(self):
        self.choices = {
            "current-country-of-residence": {"0": "United Kingdom", "1": "United States"},
            "first-language": {"18": "Dutch", "19": "English"},
            "previous_studies_blocklist": {},
        }
        self._lock = threading.RLock()
        self.forget_everything()

    def forget_everything(self):
        self.studies, self.submissions = {}, {}
        self.payments = []  # the submissions approved
        self.paid = Counter()  # cents, by person, from the moment that Prolific is bound to pay
        self.bonuses = Counter()  # the part of that which is bonuses
        self.bonus_payments = {}  # by submission, the bonuses that Prolific shows so far
        self.on_their_way = []  # those that it doesn't show yet
        self.bulk_bonuses = {}  # set up through the API, and payable any number of times

    # Participants.

    def start(self, participant=None, study=None):
        """Take a place, by default in the newest study. None where Prolific would offer none."""
        with self._lock:
            study = self.studies[study or list(self.studies)[-1]]
            participant = participant or secrets.token_hex(12)
            barred = {study["id"]}
            for chosen in study["filters"]:
                if chosen["filter_id"] == "previous_studies_blocklist":
                    barred.update(chosen["selected_values"])
            everyone = self.submissions.values()
            been = {s["study"] for s in everyone if s["participant_id"] == participant}
            if study["status"] != "ACTIVE" or not self.free(study["id"]) or been & barred:
                return None
            submission = secrets.token_hex(12)
            self.submissions[submission] = {
                "id": submission,
                "participant_id": participant,
                "study": study["id"],
                "status": "ACTIVE",
                "started_at": _now(),
                "completed_at": None,
                "has_siblings": False,
                "study_code": None,
            }
            url = study["external_study_url"]
            for name, value in (
                ("PROLIFIC_PID", participant),
                ("STUDY_ID", study["id"]),
                ("SESSION_ID", submission),
            ):
                url = url.replace("{{%" + name + "%}}", value)
            return Visit(participant, study["id"], submission, url)

    def submit(self, submission, code):
        """Any code leads to review, one that requests a return too. It is too late once over."""
        with self._lock:
            if self.submissions[submission]["status"] == "ACTIVE":
                self.submissions[submission]["study_code"] = code
                self.end(submission, "AWAITING REVIEW")

    def end(self, submission, status):
        """Return it, time it out, or give it any other status."""
        with self._lock:
            row = self.submissions[submission]
            if status == "APPROVED" != row["status"]:
                self.payments.append(submission)
                self.paid[row["participant_id"]] += self.studies[row["study"]]["reward"]
            if status == "AWAITING REVIEW":
                row["completed_at"] = _now()
            row["status"] = status
            self._settle(self.studies[row["study"]])

    # The researcher.

    def add_study(self, **fields):
        study = {**fields, "id": secrets.token_hex(12), "status": "UNPUBLISHED"}
        self.studies[study["id"]] = study
        self.choices["previous_studies_blocklist"][study["id"]] = study["name"]
        return study

    def publish_by_hand(self, url, places, reward=200):
        """Gives the id of a study made in Prolific's own form."""
        study = self.add_study(
            name="By hand",
            description="By hand",
            external_study_url=url,
            prolific_id_option="url_parameters",
            total_available_places=places,
            reward=reward,
            estimated_completion_time=10,
            maximum_allowed_time=43,
            filters=[],
        )
        study["status"] = "ACTIVE"
        return study["id"]

    def raise_places(self, study, total):
        """Further places start a study that had ended."""
        study = self.studies[study]
        if total > study["total_available_places"]:
            study["total_available_places"] = total
            if study["status"] in ("AWAITING REVIEW", "COMPLETED"):
                study["status"] = "ACTIVE"

    def restart(self, study):
        """False where Prolific refuses."""
        status = self.studies[study]["status"]
        if status == "PAUSED" or (status == "AWAITING REVIEW" and self.free(study)):
            self.studies[study]["status"] = "ACTIVE"
            self._settle(self.studies[study])
            return True
        return False

    def read_bonuses(self, study, text):
        """Give a submission and cents for each line. Only those in the study can be named."""
        known = {key: s["id"] for s in self.of(study) for key in (s["id"], s["participant_id"])}
        lines = [line.split(",") for line in text.split()]
        return [(known[key], int(Decimal(amount) * 100)) for key, amount in lines]

    def pay_bonuses(self, study, text):
        """The bulk bonus box. It pays again each time, and shows that only later."""
        with self._lock:
            for submission, cents in self.read_bonuses(study, text):
                person = self.submissions[submission]["participant_id"]
                self.paid[person] += cents
                self.bonuses[person] += cents
                self.on_their_way.append((submission, cents))

    def approve_list(self, study, text):
        """The bulk approval box."""
        for row in self.of(study):
            if row["participant_id"] in text.split() and row["status"] == "AWAITING REVIEW":
                self.end(row["id"], "APPROVED")

    def export(self, study=None):
        """The demographic export of a study, by default the newest."""
        text = io.StringIO()
        writer = csv.writer(text)
        columns = {
            "Submission id": "id",
            "Participant id": "participant_id",
            "Status": "status",
            "Started at": "started_at",
            "Completed at": "completed_at",
            "Completion code": "study_code",
        }
        writer.writerow([*columns, "Age"])
        for row in self.of(study or list(self.studies)[-1]):
            age = "CONSENT_REVOKED" if row["status"] == "RETURNED" else 30
            writer.writerow([*(row[name] for name in columns.values()), age])
        return text.getvalue()

    # The clock.

    def deliver_bonuses(self):
        """Let the minutes pass that Prolific takes to pay a bonus and to show it."""
        with self._lock:
            for submission, cents in self.on_their_way:
                self.bonus_payments.setdefault(submission, []).append(cents)
            self.on_their_way = []

    def pass_days(self, days):
        """Move every time back. Work times out, and 21 days in review bring approval."""
        with self._lock:
            for row in self.submissions.values():
                for name in filter(row.get, ("started_at", "completed_at")):
                    row[name] = (datetime.fromisoformat(row[name]) - timedelta(days)).isoformat()
            self.deliver_bonuses()
            overdue = (datetime.now(UTC) - timedelta(21)).isoformat()
            for row in self.submissions.values():
                if row["status"] == "ACTIVE":
                    self.end(row["id"], "TIMED-OUT")
                elif row["status"] == "AWAITING REVIEW" and row["completed_at"] <= overdue:
                    self.end(row["id"], "APPROVED")

    def of(self, study):
        return [s for s in self.submissions.values() if s["study"] == study]

    def free(self, study):
        taken = sum(s["status"] not in FREES_PLACE for s in self.of(study))
        return max(0, self.studies[study]["total_available_places"] - taken)

    def _settle(self, study):
        """A full study goes to review, and a return doesn't bring it back from there."""
        statuses = {s["status"] for s in self.of(study["id"])}
        if study["status"] == "ACTIVE" and not self.free(study["id"]) and "ACTIVE" not in statuses:
            study["status"] = "AWAITING REVIEW"
        reviewed = "APPROVED" in statuses and "AWAITING REVIEW" not in statuses
        if study["status"] == "AWAITING REVIEW" and reviewed:
            study["status"] = "COMPLETED"
