"""Moves a plan's files onto the disk over several connections, carrying on from whatever is there."""

import asyncio
import time
from collections.abc import Coroutine, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import httpx

from engine.core.errors import ConsoleError, DamagedModel
from engine.models.hub import Hub
from engine.models.meter import Meter
from engine.models.part import Part
from engine.models.plan import Plan, RemoteFile
from engine.models.threads import to_the_end

_CONNECTIONS = 8
_ATTEMPTS = 7
_WRITE_BYTES = 1 << 20
_TICK = 0.1
_CHECKPOINT_SECONDS = 1.0


class _RangeIgnored(Exception):
    """The server sends the whole file, whatever was asked for."""


class Download:
    def __init__(self, hub: Hub, plan: Plan, folder: Path, meter: Meter, patience: float) -> None:
        """A connection that is silent for `patience` seconds is replaced."""
        self._hub, self._plan, self._meter, self._patience = hub, plan, meter, patience
        self._parts = {file: Part(file, folder) for file in plan.files}

    @property
    def remaining(self) -> int:
        return self._plan.size - sum(part.stored for part in self._parts.values())

    async def fetch(self, files: Iterable[RemoteFile]) -> None:
        async with self._hub.client(self._patience) as client:
            for part in (self._parts[file] for file in files):
                if not part.whole:
                    await self._fetch(client, part)

    async def _fetch(self, client: httpx.AsyncClient, part: Part) -> None:
        await to_the_end(part.open)
        self._show()
        arrived = asyncio.Event()
        try:
            await _together(
                self._transfer(client, part, arrived), self._follow(part, arrived), self._save(part, arrived)
            )
        finally:
            with suppress(OSError):  # An older ledger is still true, and the first error says more.
                await to_the_end(part.checkpoint)
        if not await to_the_end(part.finish):
            raise DamagedModel(f"{part.file.name} arrived damaged and was thrown away, so download it again.")

    async def _transfer(self, client: httpx.AsyncClient, part: Part, arrived: asyncio.Event) -> None:
        async def connection(spans: Iterator[range]) -> None:
            for span in spans:
                await self._fill(client, part, span)

        pieces = iter(part.pieces)
        try:
            await _together(*(connection(pieces) for _ in range(1 if self._meter.limit else _CONNECTIONS)))
        except _RangeIgnored:
            await self._fill(client, part, range(part.file.size))
        self._show()
        arrived.set()

    async def _fill(self, client: httpx.AsyncClient, part: Part, span: range) -> None:
        failures = 0
        while (start := part.first_gap(span)) < span.stop:
            before = part.stored
            try:
                failure, wait = await self._stream(client, part, span, start)
            except httpx.HTTPError:
                failure, wait = self._hub.unreachable(), 0
            if part.stored > before:  # By any connection, since a server may allow only a few.
                failures = 0
            elif (failures := failures + 1) == _ATTEMPTS:
                raise failure
            if part.first_gap(span) == start:
                await asyncio.sleep(max(wait, self._patience * 2**failures / 80))

    async def _stream(
        self, client: httpx.AsyncClient, part: Part, span: range, start: int
    ) -> tuple[ConsoleError, float]:
        """One attempt. Returns what to say if none gets further, and how long the server wants quiet."""
        # The hub's address is asked each time, because the one that it redirects to expires.
        url, wanted = self._hub.url(self._plan, part.file), f"{start}-{span.stop - 1}"
        async with client.stream("GET", url, headers={"Range": f"bytes={wanted}"}) as response:
            status, headers = response.status_code, response.headers
            if not response.is_success:
                refusal = self._hub.refusal(status, headers, self._plan.repo)
                if status < 500 and status not in (408, 429):
                    raise refusal
                wait = headers.get("Retry-After", "")
                return refusal, min(int(wait), 60) if wait.isdecimal() else 0
            if status == 206:
                genuine = headers.get("Content-Range", "").startswith(f"bytes {start}-")
            else:  # A Wi-Fi sign-in page also comes as a 200.
                genuine = headers.get("Content-Length") in (None, str(part.file.size))
                if genuine and len(span) < part.file.size:
                    raise _RangeIgnored
            if genuine:
                await self._store(response, part, start, span.stop, skip=0 if status == 206 else start)
        return self._hub.unreachable(), 0

    async def _store(self, response: httpx.Response, part: Part, at: int, stop: int, skip: int) -> None:
        held, due = bytearray(), 0.0

        async def flush() -> None:
            nonlocal at, held, due
            data, held, due = held, bytearray(), time.monotonic() + _TICK
            del data[stop - at :]
            if data:
                await to_the_end(partial(part.write, at, data))
                at += len(data)

        try:
            async for chunk in response.aiter_bytes():
                held += chunk[skip:]
                skip = max(0, skip - len(chunk))
                if len(held) >= _WRITE_BYTES or time.monotonic() >= due:
                    await flush()
                if at + len(held) > stop or (at == stop and response.status_code != 206):
                    break
                await self._meter.pace(len(chunk))
        finally:
            await flush()

    async def _follow(self, part: Part, arrived: asyncio.Event) -> None:
        shown = 0.0
        while part.hashed < part.file.size:
            if part.hashed < part.first_gap(range(part.file.size)):
                await to_the_end(part.hash_more)
            else:
                await _pause(arrived, _TICK)
            if time.monotonic() - shown >= _TICK:
                shown = time.monotonic()
                if arrived.is_set() and not self.remaining:
                    self._meter.show("verifying", part.hashed, part.file.size)
                else:
                    self._show()

    async def _save(self, part: Part, arrived: asyncio.Event) -> None:
        while not await _pause(arrived, _CHECKPOINT_SECONDS):
            await to_the_end(part.checkpoint)

    def _show(self) -> None:
        self._meter.show("downloading", self._plan.size - self.remaining, self._plan.size)


async def _pause(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


async def _together(*jobs: Coroutine[None, None, None]) -> None:
    """The first failure stops the rest and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(job)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
