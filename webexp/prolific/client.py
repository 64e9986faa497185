"""Prolific's API, as far as a study needs it. Amounts are in cents."""

import ssl
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any, Literal, Self, TypeVar
from urllib.parse import parse_qsl

import httpx
from pydantic import AliasPath, BaseModel, Field, FiniteFloat, ValidationError

from studydb.errors import StudyError
from studydb.participants.submissions import spelled
from studydb.payments.listings import Terms
from studydb.payments.reconcile import Listed
from studydb.phrases import harmless
from studydb.study import Study

API_URL = "https://api.prolific.com/api/v1/"
TIMEOUT_S = 30.0
BACK_OFF_S = (1.0, 2.0, 4.0, 8.0)
APPROVALS_A_REQUEST = 1000  # Prolific's advised maximum
PAGE = 20

Transition = Literal["PUBLISH", "CANCEL_PUBLISH", "PAUSE", "START"]


class Unanswered(StudyError):
    """No usable reply came, so the request may or may not have taken effect."""


class Refused(StudyError):
    """The reply was an error. Only one from the API proves anything: a proxy's own page doesn't."""

    def __init__(self, message: str, status: int, *, is_from_api: bool) -> None:
        super().__init__(message)
        self.status, self.is_from_api = status, is_from_api
        self.no_such_thing = is_from_api and status in (400, 404)


class RemoteStudy(BaseModel):
    id: str
    status: str
    total_available_places: int
    reward: int
    external_study_url: str | None = None

    @property
    def terms(self) -> Terms:
        return Terms(self.id, spelled(self.status), self.total_available_places, self.reward)


class _Submission(BaseModel):
    id: str
    participant_id: str
    status: str
    study_code: str | None = None
    completed_at: str | None = None


class SubmissionDetail(BaseModel):
    study_id: str
    status: str
    participant: str | None = None
    parent_study_id: str | None = None  # of a study with quotas
    bonus_payments: list[FiniteFloat] = []


class BulkBonus(BaseModel):
    """Bonuses that are set up, and not yet paid."""

    id: str = Field(pattern=r"^[\w-]+$")
    total_amount: FiniteFloat  # with fees and tax

    @property
    def cents(self) -> int:
        return round(self.total_amount)


class Filter(BaseModel):
    filter_id: str = ""
    choices: dict[str, Any] | None = None


class WorkspaceOrProject(BaseModel):
    id: str
    title: str
    workspace: str | None = None


class _Balance(BaseModel):
    currency_code: str


class _Cost(BaseModel):
    total_cost: float


class _Page(BaseModel):
    results: list[dict[str, Any]]
    links: dict[str, Any] | None = Field(None, alias="_links")
    next_link: str | None = Field(None, validation_alias=AliasPath("_links", "next", "href"))

    @property
    def next_query(self) -> dict[str, str] | None:
        """The next page's query. The rest of its link is unused, so it can't divert the token."""
        return dict(parse_qsl(self.next_link.partition("?")[2])) if self.next_link else None


Reply = TypeVar("Reply", bound=BaseModel)


def has_token(study: Study) -> bool:
    return study.env("PROLIFIC_TOKEN") is not None


def moment(text: str | None) -> datetime | None:
    """Read one of Prolific's times, in ISO 8601. Gives None for anything else."""
    try:
        at = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return at.replace(tzinfo=at.tzinfo or UTC) if 2000 < at.year < 9000 else None


class Client:
    """Reads are retried. Writes are not, because Prolific has no idempotency key."""

    def __init__(self, study: Study, timeout_s: float = TIMEOUT_S, *, token: str = "") -> None:
        token = token or study.env("PROLIFIC_TOKEN") or ""
        if not token:
            raise StudyError(
                "There is no PROLIFIC_TOKEN in .env. Without one, set the study up by hand from "
                "its link, sync from Prolific's export, and pay from the lists."
            )
        if not (token.isascii() and token.isprintable()):
            raise StudyError("PROLIFIC_TOKEN holds a character that no token has. Paste it again.")
        self._url = (study.env("PROLIFIC_API_URL") or API_URL).rstrip("/") + "/"
        self._headers = {"Authorization": f"Token {token}"}
        self._http = httpx.Client(timeout=timeout_s, verify=_certificates())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._http.close()

    def check_token(self) -> None:
        self._send("GET", "users/me/")

    def workspaces(self) -> list[WorkspaceOrProject]:
        return self._named("workspaces/")

    def projects(self, workspace: str) -> list[WorkspaceOrProject]:
        return self._named(f"workspaces/{workspace}/projects/")

    def currency(self, project: str) -> str:
        """Read the currency of the workspace that a project belongs to."""
        workspace = _parse(WorkspaceOrProject, self._read(f"projects/{project}/")).workspace
        return _parse(_Balance, self._read(f"workspaces/{workspace}/balance/")).currency_code

    def filters(self) -> list[Filter]:
        return [_parse(Filter, found) for found in _parse(_Page, self._read("filters/")).results]

    def cost(self, reward: int, places: int) -> int:
        """Ask what these places cost, with fees and tax."""
        body = {"reward": reward, "total_available_places": places}
        reply = self._retried("POST", "study-cost-calculator/", json=body)
        return round(_parse(_Cost, reply).total_cost)

    def find(self, project: str, internal_name: str) -> RemoteStudy | None:
        for found in self._paged(
            f"projects/{project}/studies/", page="1", ordering="-date_created"
        ):
            if found.get("internal_name") == internal_name:
                return self.listing(str(found.get("id")))
        return None

    def listing(self, listing: str) -> RemoteStudy:
        return _parse(RemoteStudy, self._read(f"studies/{listing}/"))

    def create(self, fields: dict[str, Any]) -> RemoteStudy:
        return _parse(RemoteStudy, self._send("POST", "studies/", json=fields))

    def update(self, listing: str, fields: dict[str, Any]) -> RemoteStudy:
        return _parse(RemoteStudy, self._send("PATCH", f"studies/{listing}/", json=fields))

    def transition(self, listing: str, action: Transition) -> RemoteStudy:
        reply = self._send("POST", f"studies/{listing}/transition/", json={"action": action})
        return _parse(RemoteStudy, reply)

    def submissions(self, listing: str) -> list[Listed]:
        # Oldest first, so that someone who starts meanwhile doesn't shift the pages.
        found = self._paged("submissions/", page="1", study=listing, ordering="started_at")
        return [
            Listed(s.participant_id, s.id, spelled(s.status), s.study_code, moment(s.completed_at))
            for s in (_parse(_Submission, submission) for submission in found)
        ]

    def submission(self, submission: str) -> SubmissionDetail:
        """Read one submission, with no retry, since a participant is waiting."""
        return _parse(SubmissionDetail, self._send("GET", f"submissions/{submission}/"))

    def approve(self, submissions: Sequence[str]) -> None:
        """Start approval, which Prolific finishes in its own time."""
        for start in range(0, len(submissions), APPROVALS_A_REQUEST):
            batch = list(submissions[start : start + APPROVALS_A_REQUEST])
            self._send("POST", "submissions/bulk-approve/", json={"submission_ids": batch})

    def bonuses_paid(self, submission: str) -> int:
        """Add up the bonuses that a submission has had. The list of submissions lacks them."""
        found = _parse(SubmissionDetail, self._read(f"submissions/{submission}/"))
        return round(sum(found.bonus_payments))

    def set_up_bonuses(self, listing: str, lines: str) -> BulkBonus:
        """Have Prolific check and price a bonus list. That pays nothing, so it may be retried."""
        body = {"study_id": listing, "csv_bonuses": lines.strip()}
        return _parse(BulkBonus, self._retried("POST", "submissions/bonus-payments/", json=body))

    def pay_bonuses(self, bulk_id: str) -> None:
        """Pay bonuses that are set up. Prolific pays them again each time that this is sent."""
        self._send("POST", f"bulk-bonus-payments/{bulk_id}/pay/")

    def _named(self, path: str) -> list[WorkspaceOrProject]:
        return [_parse(WorkspaceOrProject, found) for found in self._paged(path)]

    def _paged(self, path: str, **query: str) -> list[dict[str, Any]]:
        """Read every page. The API promises no links, so their absence isn't the end."""
        found: dict[str, dict[str, Any]] = {}
        while True:
            try:
                page = _parse(_Page, self._read(path, **query))
            except Refused as refusal:
                if refusal.status == 404 and found:  # a page past the end
                    break
                raise
            before = len(found)
            found.update((str(row.get("id")), row) for row in page.results)
            if len(found) == before or (page.links is not None and not page.next_query):
                break
            if "page" in query:
                query["page"] = str(int(query["page"]) + 1)
            elif page.next_query or len(page.results) >= PAGE:
                # Workspaces and projects are paged like this, as in Prolific's own client.
                query = page.next_query or {"limit": str(PAGE), "offset": str(len(found))}
            else:
                break
        return list(found.values())

    def _read(self, path: str, /, **query: str) -> Any:
        return self._retried("GET", path, params=query)

    def _retried(self, method: str, path: str, **request: Any) -> Any:
        for pause in BACK_OFF_S:
            try:
                return self._send(method, path, **request)
            except Unanswered:
                time.sleep(pause)
        return self._send(method, path, **request)

    def _send(self, method: str, path: str, **request: Any) -> Any:
        again = "It is safe to try again."
        try:
            reply = self._http.request(method, self._url + path, headers=self._headers, **request)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            # The error's own text can quote the header that holds the token.
            raise Unanswered(f"Prolific did not answer ({type(error).__name__}). {again}") from None
        if reply.status_code == 429 or reply.is_server_error:
            raise Unanswered(f"Prolific is busy or down (HTTP {reply.status_code}). {again}")
        if reply.status_code == 401:
            raise StudyError("Prolific refused the token. Copy it again from Prolific's settings.")
        try:
            body = reply.json()
        except (ValueError, RecursionError):
            body = None
        if reply.is_success:
            return body
        refusal = f"Prolific refused {method} {path}: {_why(body)}"
        raise Refused(refusal, reply.status_code, is_from_api=body is not None)


@cache  # loading them takes longer than a request
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _parse(kind: type[Reply], body: Any) -> Reply:
    try:
        return kind.model_validate(body)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the reply"
        raise StudyError(
            f"Prolific's reply is not as documented: {where}: {first['msg']}."
        ) from None


def _why(body: Any) -> str:
    """Put the reason in an error reply on one line. It may be wrapped, and be text or fields."""
    for key in ("error", "detail"):
        if isinstance(body, dict):
            body = body.get(key) or body
    return harmless(" ".join(str(body or "no reason given")[:500].split()))
