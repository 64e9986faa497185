"""What the page may send, besides its answers."""

from typing import Literal

from pydantic import Field

from studydb.participants.answers import Body, Duration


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
