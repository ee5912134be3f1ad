"""The first exchange on a connection, in which the caller learns nothing until it has proved itself."""

from pydantic import Field

from engine.core.errors import PeerLost, VersionMismatch
from engine.core.frozen import Frozen
from engine.mesh.charter import Chain
from engine.mesh.directory import MAX_MEMBERS
from engine.mesh.gossip import CARDS_PER_MESSAGE, Cards
from engine.mesh.keys import KeyId, Record, Signed, parse
from engine.mesh.wire import MAX_GOSSIP, MAX_GREETING, VERSION, Channel, Failure


class Knock(Frozen):
    """From a newcomer with an invite."""

    secret: bytes = Field(max_length=64)
    owner: KeyId
    vouch: bytes = Field(max_length=64)


class Hello(Frozen):
    """From a member. `run` differs after a restart, which marks any older connection as dead."""

    mesh: str = Field(max_length=64)
    run: str = Field(max_length=64)
    charter: Chain
    proof: tuple[Signed, ...] = Field(max_length=MAX_MEMBERS)


class Welcome(Frozen):
    """Enough to start at once: the inviter's proof, and the cards of members that host models."""

    charter: Chain
    admission: Signed
    proof: tuple[Signed, ...] = Field(max_length=MAX_MEMBERS)
    cards: Cards
    down: tuple[KeyId, ...] = Field(max_length=CARDS_PER_MESSAGE)


class _Envelope(Frozen):
    """The one part of the format that every version shares."""

    version: int


class Opening(_Envelope):
    version: int = VERSION
    knock: Knock | None = None
    hello: Hello | None = None


class Reply(_Envelope):
    """`charter` alone tells a former member why it is out."""

    version: int = VERSION
    failure: Failure | None = None
    welcome: Welcome | None = None
    run: str | None = Field(None, max_length=64)
    charter: Chain | None = None


async def hear(channel: Channel, kind: type[Record], limit: int, who: str = "The other computer") -> Record:
    data = await channel.receive_bytes(limit)
    version = parse(_Envelope, data).version
    if version > VERSION:
        raise VersionMismatch(f"{who} runs a newer Mesh Console. Update this computer.")
    if version < VERSION:
        raise VersionMismatch(f"{who} runs an older Mesh Console. Ask its owner to update.")
    return parse(kind, data)


async def greet(channel: Channel, opening: Opening, who: str) -> Reply:
    await channel.send(opening, MAX_GREETING)
    reply = await hear(channel, Reply, MAX_GOSSIP, who)
    if reply.failure:
        raise reply.failure.error()
    if not (reply.welcome or reply.run or reply.charter):
        raise PeerLost(f"{who} is not in this mesh.")
    return reply
