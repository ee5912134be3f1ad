"""The JSON bodies and query values that `/app` and `/api` accept."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from engine.core.frozen import Frozen
from engine.mesh.roster import Sharing

MAX_BYTES = 16 * 2**20
Wait = Annotated[float, Field(ge=0, le=300)]
"""The seconds for which a request may wait for a change."""


class Body(Frozen):
    # FastAPI warns about a schema that is built late, and pydantic refuses a string that is not Unicode
    # only when it has a length to check.
    model_config = ConfigDict(defer_build=False, str_max_length=MAX_BYTES)


class Share(Sharing, Body):
    model_config = Body.model_config


class Host(Body):
    model: str = ""
    visibility: Literal["private", "public"] = "private"
    mesh_name: str | None = None
    share: bool | None = None


class Join(Body):
    token: str | None = None
    public: bool = False
    share: bool = False
    model: str | None = None
    switch: bool = False


class NewInvite(Body):
    # A misspelt limit would otherwise give an invite that has none.
    model_config = ConfigDict(extra="forbid")

    uses: int | None = Field(None, ge=1, le=10_000)
    expires_in: float | None = Field(None, gt=0, le=10 * 365 * 24 * 60 * 60)


class ParkedInvite(Body):
    token: str | None


class NewChat(Body):
    workspace: str | None = None


class Title(Body):
    title: str


class Reach(Body):
    mesh: bool


class Branch(Body):
    entry_id: str


class Retry(Branch):
    model: str | None = None


class Send(Body):
    text: str
    model: str | None = None
    edit: str = ""


class SendAndStream(Send):
    session_id: str | None = None


class NamedModel(Body):
    model: str


class Load(NamedModel):
    split: bool = False


class Attach(Body):
    url: str
    key: str = ""
    context: int | None = Field(None, ge=256)


class Search(Body):
    text: str


class Ids(Body):
    ids: list[str] | None = Field(max_length=10_000)


class Key(Body):
    key: str
