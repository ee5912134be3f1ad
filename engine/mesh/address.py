"""Where a computer can be dialled."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Annotated

from pydantic import AfterValidator, Field

from engine.core.frozen import Frozen

MAX_SOCKETS = 8
_MAX_RELAY_URL = 200


def split_socket(socket: str) -> tuple[IPv4Address | IPv6Address, int]:
    host, _, port = socket.rpartition(":")
    if not 0 < int(port) < 2**16:
        raise ValueError("not a port")
    return ip_address(host.strip("[]")), int(port)


def join_socket(host: IPv4Address | IPv6Address, port: int) -> str:
    return f"{host}:{port}" if host.version == 4 else f"[{host}]:{port}"


Socket = Annotated[str, Field(max_length=64), AfterValidator(lambda text: join_socket(*split_socket(text)))]


class Address(Frozen):
    sockets: tuple[Socket, ...] = Field((), max_length=MAX_SOCKETS)
    relay: str = Field("", max_length=_MAX_RELAY_URL, pattern=r"^(https?://[!-~]+)?$")

    @staticmethod
    def of(sockets: Iterable[str], relay: str) -> "Address":
        """Keep the likeliest few. Container bridges usually start with 172, but so do phones' hotspots.

        IPv6 comes last, since a computer may have many such addresses and their port changes at each start.
        """
        ranked = sorted(
            sockets, key=lambda socket: (socket.startswith("["), socket.startswith("172."), socket)
        )
        return Address(
            sockets=tuple(ranked[:MAX_SOCKETS]), relay=relay if len(relay) <= _MAX_RELAY_URL else ""
        )

    def joined(self, other: "Address") -> "Address":
        sockets = tuple(dict.fromkeys(self.sockets + other.sockets))[:MAX_SOCKETS]
        return Address(sockets=sockets, relay=other.relay or self.relay)
