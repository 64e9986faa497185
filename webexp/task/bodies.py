"""What the page may send, besides its answers."""

from typing import Literal

from pydantic import Field

from studydb.participants.answers import Body, Duration, Signed


class Device(Body):
    browser: str = Field(pattern=r"^[A-Za-z]{1,12}( [0-9]{1,4})?$")
    timer_step_ms: Duration | None
    webdriver: bool


class Linked(Body):
    link: dict[str, str] = Field(max_length=10)


class Join(Linked):
    agreed_to: str | None  # the version of the words that they read; none on a later visit
    device: Device


class Leave(Linked):
    outcome: Literal["no_consent", "incompatible_device", "abandoned"]


class Check(Signed):
    attempt: int = Field(ge=1, le=2)  # so that sending one twice doesn't use up both
    choice: int
