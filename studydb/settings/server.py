from pydantic import Field

from studydb.settings.base import Section

# Browsers coarsen the timers of a page that lacks these.
ISOLATION_HEADERS = {
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Embedder-Policy": "require-corp",
}
LOCAL_URL = "http://127.0.0.1:8000"  # of a study that has no public address


class Server(Section):
    public_url: str | None = Field(None, description="The HTTPS address that people reach.")
    idle_minutes: float = Field(
        10, gt=0, le=10_000, description="A place reopens when its holder is silent for this long."
    )
    margin: int = Field(
        5,
        ge=0,
        description="Participants let into a full block, because they were promised a place.",
    )
    arrivals_per_minute: int = Field(
        300, ge=1, description="New participants a minute. Further ones wait for their turn."
    )
