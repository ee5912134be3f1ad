"""A member's model as a `Model`. Nothing that the member sends is passed on unchecked."""

from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from engine.core.deltas import Call, Delta, Finished, Logprobs, Reasoning, Score, Started, Text, Vector
from engine.core.errors import PeerLost
from engine.core.request import OWNER, Request
from engine.mesh.host import Piece
from engine.mesh.keys import Malformed, parse
from engine.mesh.wire import MAX_DELTA, MAX_REQUEST, Channel, frame

MAX_ANSWER = 256 << 20


@dataclass(frozen=True)
class RemoteModel:
    name: str
    """The member's, for messages."""
    open: Callable[[], AbstractAsyncContextManager[Channel]]
    count_tokens: Callable[[int], None]

    async def stream(self, request: Request) -> AsyncGenerator[Delta, None]:
        # Who asked here, and in which chat, is none of the host's business.
        data = frame(request.model_copy(update={"caller": OWNER, "chat_id": ""}), MAX_REQUEST)
        try:
            async with self.open() as channel:
                await channel.pipe.write(data)
                size = 0
                while True:
                    body = await channel.receive_bytes(MAX_DELTA)
                    piece = parse(Piece, body)
                    if piece.failure:
                        raise piece.failure.error()
                    delta = piece.delta
                    if delta is None or size > MAX_ANSWER or not _is_expected(delta, request, first=not size):
                        raise Malformed("an answer that does not fit the request")
                    size += len(body)
                    if isinstance(delta, Finished):
                        self.count_tokens(delta.usage.completion_tokens)
                        break
                    yield delta
        except PeerLost:
            raise PeerLost(f"{self.name} stopped answering. Try again when it is back.") from None
        except Malformed:
            raise PeerLost(
                f"{self.name} sent an answer that makes no sense. Ask its owner to restart it."
            ) from None
        yield delta.model_copy(update={"continued_by": ()})


def _is_expected(delta: Delta, request: Request, first: bool) -> bool:
    if first or isinstance(delta, Started):
        return first and isinstance(delta, Started) and 0 <= delta.prompt_tokens < 2**32
    match delta:
        case Text() | Reasoning() | Logprobs():
            return request.task in ("chat", "complete")
        case Call():
            return bool(request.tools) and request.tool_choice != "none"
        case Vector():
            return (
                request.task == "embed" and 0 <= delta.index < len(request.inputs) and not len(delta.data) % 4
            )
        case Score():
            return request.task == "rerank" and 0 <= delta.index < len(request.inputs)
        case Finished():
            counts = delta.usage.model_dump().values()
            return all(0 <= count < 2**32 for count in counts) and delta.stop in (None, *request.stop)
