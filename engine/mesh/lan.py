"""Finds members on the local network by mDNS, for when addresses have changed and there is no internet.

A computer is listed under a hash of its id, which means nothing to anyone who does not know the id already.
"""

import asyncio
import hashlib
import logging
from collections.abc import Callable
from ipaddress import ip_address

from engine.mesh.address import MAX_SOCKETS, Address, join_socket, split_socket
from engine.mesh.tasks import Tasks

_SERVICE = "_mesh-console._udp.local."
_MAX_SEEN = 4096
log = logging.getLogger(__name__)


def _label(node: str) -> str:
    return hashlib.sha256(f"mesh-console lan {node}".encode()).hexdigest()[:24]


class Lan:
    """A sighting is only a hint: whoever answers there must still prove its key."""

    def __init__(self, node: str, on_sighting: Callable[[], None]) -> None:
        self._label, self._on_sighting = _label(node), on_sighting
        self._seen: dict[str, Address] = {}
        self._listed: tuple[list[str], int] = [], 0
        self._listing: asyncio.Task[None] | None = None
        self._tasks = Tasks()

    def find(self, node: str) -> Address | None:
        return self._seen.get(_label(node))

    def list_at(self, address: Address, port: int) -> None:
        """Start again whenever this computer's addresses change, since the sockets are per interface."""
        sockets = map(split_socket, address.sockets)
        hosts = [
            str(host) for host, at in sockets if host.version == 4 and at == port and not host.is_loopback
        ]
        if (hosts, port) != self._listed:
            self._listed = hosts, port
            self._listing = self._tasks.spawn(self._run(hosts, port, self._listing))

    async def close(self) -> None:
        await self._tasks.cancel()

    async def _run(self, hosts: list[str], port: int, earlier: asyncio.Task[None] | None) -> None:
        if earlier:
            earlier.cancel()
            await asyncio.wait([earlier])
        if not hosts:
            return
        # The import takes a tenth of a second, which an answer that is under way should not wait for.
        await asyncio.to_thread(__import__, "zeroconf.asyncio")
        from zeroconf import ServiceStateChange
        from zeroconf.asyncio import AsyncServiceBrowser, AsyncServiceInfo, AsyncZeroconf

        async def resolve(name: str) -> None:
            info = AsyncServiceInfo(_SERVICE, name)
            if await info.async_request(mdns.zeroconf, 3000) and info.port:
                self._saw(name.partition(".")[0], info.parsed_addresses(), info.port)

        def changed(name: str, state_change: ServiceStateChange, **_: object) -> None:
            if state_change is not ServiceStateChange.Removed:
                lookups.spawn(resolve(name))

        lookups = Tasks()
        own = AsyncServiceInfo(
            _SERVICE,
            f"{self._label}.{_SERVICE}",
            port,
            server=f"{self._label}.local.",
            parsed_addresses=hosts,
        )
        try:
            async with AsyncZeroconf() as mdns, AsyncServiceBrowser(mdns.zeroconf, _SERVICE, [changed]):
                # The name is ours alone, so a record left from before a crash is no conflict to probe for.
                await mdns.async_register_service(own, cooperating_responders=True)
                await asyncio.Event().wait()
        except OSError as error:
            log.warning("Members cannot be found on the local network: %s", error)
        finally:
            await lookups.cancel()

    def _saw(self, label: str, hosts: list[str], port: int) -> None:
        self._seen.pop(label, None)
        # Half of the room is left for the card's addresses, so a false sighting cannot crowd them out.
        sockets = tuple(join_socket(ip_address(host), port) for host in hosts[: MAX_SOCKETS // 2])
        self._seen[label] = Address(sockets=sockets)
        if len(self._seen) > _MAX_SEEN:
            del self._seen[next(iter(self._seen))]
        self._on_sighting()
