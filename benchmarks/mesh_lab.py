"""Real member processes on a LAN that can be slowed, made lossy and cut. Linux only.

Each member has a network namespace of its own with no route out. Their packets meet in `Switch`, in this
process, so no kernel module for delay or loss is needed.
"""

import asyncio
import itertools
import json
import os
import random
import socket
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from pydantic import JsonValue

from engine.core.frozen import Frozen
from engine.mesh.roster import Roster

ROOT = Path(__file__).parents[1]


class Answer(Frozen):
    """`times` has the seconds from the question to each token."""

    text: str
    times: tuple[float, ...]
    hosts: tuple[str, ...]
    error: str

    def counts_to(self, last: int) -> bool:
        return not self.error and self.text.split() == [str(n + 1) for n in range(last)]


class Switch:
    """`delay` is in seconds each way, and `cuts` holds the pairs of names with no path between them."""

    def __init__(self) -> None:
        self.delay = self.loss = 0.0
        self.cuts: set[frozenset[str]] = set()
        self.addresses: dict[str, str] = {}
        self.passed = bytearray()
        """The first megabyte of all that crossed, as an eavesdropper sees it."""
        self._devices: dict[str, int] = {}
        self._random = random.Random(1)

    def plug(self, name: str, device: int) -> None:
        self._devices[name] = device
        asyncio.get_running_loop().add_reader(device, self._forward, name)

    def unplug(self, name: str) -> None:
        if (device := self._devices.pop(name, None)) is not None:
            asyncio.get_running_loop().remove_reader(device)
            os.close(device)

    def _forward(self, sender: str) -> None:
        packet = os.read(self._devices[sender], 2**16)
        if packet[0] >> 4 != 4:
            return
        if len(self.passed) < 1 << 20:
            self.passed += packet
        target, multicast = socket.inet_ntoa(packet[16:20]), packet[16] >> 4 == 14
        for name, address in self.addresses.items():
            open_path = name != sender and frozenset((name, sender)) not in self.cuts
            if open_path and (multicast or address == target) and self._random.random() >= self.loss:
                asyncio.get_running_loop().call_later(self.delay, self._deliver, name, packet)

    def _deliver(self, name: str, packet: bytes) -> None:
        with suppress(KeyError, OSError):
            os.write(self._devices[name], packet)


class Computer:
    def __init__(self, name: str, process: asyncio.subprocess.Process) -> None:
        self.name, self.process = name, process
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[JsonValue]] = {}
        self._reading = asyncio.create_task(self._read())

    async def call(self, method: str, *arguments: JsonValue) -> JsonValue:
        assert self.process.stdin
        number = next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self.process.stdin.write(json.dumps([number, method, arguments]).encode() + b"\n")
        return await self._waiting[number]

    async def ask(self, tokens: int, host: str | None = None) -> Answer:
        return Answer.model_validate(await self.call("ask", tokens, host))

    async def roster(self) -> Roster:
        return Roster.model_validate_json(str(await self.call("roster")))

    async def sees(self, *online: "Computer") -> float:
        """Seconds until exactly these are online in its roster."""

        async def agrees() -> bool:
            names = sorted(peer.name for peer in (await self.roster()).peers if peer.online)
            return names == sorted(computer.name for computer in online if computer is not self)

        return await until(agrees)

    async def _read(self) -> None:
        assert self.process.stdout
        async for line in self.process.stdout:
            number, result, error = json.loads(line)
            if not (future := self._waiting.pop(number)).done():
                future.set_exception(RuntimeError(error)) if error else future.set_result(result)


class Lab:
    """Without a LAN the members share this process's namespace, which must have no route out."""

    def __init__(self, folder: Path, lan: bool = True) -> None:
        self.folder, self.lan, self.switch = folder, lan, Switch()
        self._computers: list[Computer] = []
        self._hosts = itertools.count(1)

    async def start(self, name: str, pace: float = 0) -> Computer:
        """A name that was used before is that computer again, on a new address. Pace 0 has no model."""
        ours, theirs = socket.socketpair()
        arguments = [str(self.folder / name), str(pace), *([str(theirs.fileno())] if self.lan else [])]
        with ours, theirs:
            process = await asyncio.create_subprocess_exec(
                *[sys.executable, "-m", "benchmarks.mesh_member", *arguments],
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                cwd=ROOT,
            )
            theirs.close()
            self._computers.append(computer := Computer(name, process))
            if self.lan and sys.platform == "linux":
                ours.send(self._new_address(name).encode())
                self.switch.plug(name, (await asyncio.to_thread(socket.recv_fds, ours, 1, 1))[1][0])
        await computer.roster()
        return computer

    async def mesh(self, **paces: float) -> list[Computer]:
        """The first invites the rest."""
        first, *rest = await asyncio.gather(*(self.start(name, pace) for name, pace in paces.items()))
        invite = await first.call("invite")
        for computer in rest:
            await computer.call("join", invite)
        for computer in (first, *rest):
            await computer.sees(first, *rest)
        return [first, *rest]

    async def move(self, computer: Computer) -> None:
        await computer.call("move", self._new_address(computer.name))

    async def kill(self, computer: Computer) -> None:
        with suppress(ProcessLookupError):
            computer.process.kill()
        await computer.process.wait()
        self.switch.unplug(computer.name)

    async def close(self) -> None:
        for computer in self._computers:
            await self.kill(computer)

    def _new_address(self, name: str) -> str:
        self.switch.addresses[name] = f"10.77.0.{next(self._hosts)}"
        return self.switch.addresses[name]


async def until(holds: Callable[[], Awaitable[bool]]) -> float:
    start = time.monotonic()
    while not await holds():
        await asyncio.sleep(0.02)
    return time.monotonic() - start
