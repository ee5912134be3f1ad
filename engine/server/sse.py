"""Server-sent events."""

import json
from collections.abc import AsyncIterator, Mapping
from typing import Annotated, TypeVar

from fastapi import Header
from starlette.responses import StreamingResponse

from engine.core.feed import Feed
from engine.core.frozen import Frozen

T = TypeVar("T", bound=Frozen)
LastEventId = Annotated[str, Header()]
DONE = "data: [DONE]\n\n"


def frame(data: Mapping[str, object]) -> str:
    # ASCII only, because some clients split lines at U+2028 as well.
    return f"data: {json.dumps(data, separators=(',', ':'))}\n\n"


def stream(frames: AsyncIterator[str], headers: Mapping[str, str] | None = None) -> StreamingResponse:
    unbuffered = {"Cache-Control": "no-store", "X-Accel-Buffering": "no", **(headers or {})}
    return StreamingResponse(frames, headers=unbuffered, media_type="text/event-stream")


def events(feed: Feed[T], kind: str, last_event_id: str) -> StreamingResponse:
    """A new reader gets the newest event first, and one that reconnects gets what it missed."""
    after = int(last_event_id) if last_event_id.isdecimal() and len(last_event_id) < 20 else None

    async def frames() -> AsyncIterator[str]:
        async for number, snapshot in feed.follow(after):
            yield f"id: {number}\n" + frame({"type": kind, **snapshot.model_dump(mode="json")})

    return stream(frames())
