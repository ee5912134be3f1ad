"""A newcomer's side of an invite."""

import asyncio
from typing import TYPE_CHECKING

from engine.core.errors import ConsoleError, PeerLost
from engine.mesh.greeting import Knock, Opening, Reply, Welcome, greet
from engine.mesh.identity import Identity
from engine.mesh.invite_code import InviteCode
from engine.mesh.keys import Malformed
from engine.mesh.lan import Lan
from engine.mesh.wire import Channel

if TYPE_CHECKING:
    from engine.mesh.transport import Connection, Endpoint

_LOOK_AROUND = 0.5
NO_ANSWER = (
    "The computer that made this invite did not answer. Check that it is on, running Mesh Console "
    "and online, or ask another member for an invite."
)


async def knock(
    endpoint: "Endpoint", lan: Lan, identity: Identity, code: InviteCode, seconds: float
) -> Welcome:
    opening = Opening(knock=Knock(secret=code.secret, owner=identity.owner.id, vouch=identity.vouch()))
    try:
        async with asyncio.timeout(seconds):
            reply = await _present(await _reach(endpoint, lan, code), opening)
    except (TimeoutError, PeerLost, Malformed):
        raise PeerLost(NO_ANSWER) from None
    except ConsoleError as refusal:
        # The traceback holds the connection, and that holds the port.
        raise refusal.with_traceback(None) from None
    if reply.welcome is None:
        raise PeerLost(NO_ANSWER)
    return reply.welcome


async def _present(connection: "Connection", opening: Opening) -> Reply:
    try:
        return await greet(Channel(await connection.open()), opening, "The inviting computer")
    finally:
        connection.close()


async def _reach(endpoint: "Endpoint", lan: Lan, code: InviteCode) -> "Connection":
    """Try the addresses in the invite, and start again if the LAN says that the inviter is elsewhere now."""
    address = code.address
    while True:
        dial = asyncio.create_task(endpoint.dial(code.node_id, address))
        try:
            while not (await asyncio.wait([dial], timeout=_LOOK_AROUND))[0]:
                nearby = lan.find(code.node_id)
                if nearby and not set(nearby.sockets) <= set(address.sockets):
                    break
            else:
                return dial.result()
        finally:
            dial.cancel()
        address = nearby.joined(code.address)
