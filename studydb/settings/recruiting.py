"""Where participants come from."""

import re
from typing import Literal, Self

from pydantic import Field, model_validator

from studydb.settings.base import Section

ID_PLACEHOLDER = "{id}"
_OUR_PARAMETERS = ("key", "resume", "preview", "browser")


class Recruiting(Section):
    source: Literal["prolific", "link"] = Field(
        "prolific",
        description="`link` takes participants from SONA, CloudResearch, a class or the lab.",
    )
    name: str | None = Field(
        None,
        min_length=1,
        description="What the report calls a link's source, such as `the university's SONA pool`.",
    )
    id_parameter: str | None = Field(
        None,
        pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,39}$",
        description="The link's parameter that holds a participant's id. Without it, participants "
        "have no id, and may follow one another on one computer.",
    )
    completion_url: str | None = Field(
        None,
        description="Where a finisher goes, with `{id}` for their id. If unset, they see a code.",
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        url = self.completion_url
        if self.source == "prolific" and (self.name or self.id_parameter or url):
            raise ValueError('name, id_parameter and completion_url need source = "link"')
        if self.id_parameter in _OUR_PARAMETERS:
            raise ValueError(f"the link has its own use for `{self.id_parameter}`; choose another")
        if url is None:
            return self
        if not re.fullmatch(r"https?://[^\s/?#{}]+([/?#]\S*)?", url):
            raise ValueError("completion_url must be a web address, starting with https://")
        # SONA gives the address with one of these, which would credit nobody.
        if blank := re.search(r"=X{3,}\b|%SURVEY_CODE%|\{(?!id\})[^{}]*\}", url):
            raise ValueError(f"write {{id}} for `{blank[0].lstrip('=')}` in completion_url")
        if ID_PLACEHOLDER in url and not self.id_parameter:
            raise ValueError("completion_url has {id}, so id_parameter must be set")
        return self
