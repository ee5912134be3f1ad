"""OpenAI's `/v1/embeddings`, and `/v1/rerank` in the shape that Cohere and Jina share."""

import base64
import math
import struct
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from engine.core.deltas import Delta, Score, Vector
from engine.core.errors import BadRequest, ModelFailed
from engine.core.request import Request
from engine.server.v1.content import Texts
from engine.server.v1.options import Addressed
from engine.server.v1.reply import Answer, Reply
from engine.server.v1.wire import Items, Json

MAX_INPUTS = 2048


class BatchReply(Reply):
    """One result for each input. They may arrive in any order."""

    def __init__(self, request: Request) -> None:
        if len(request.inputs) > MAX_INPUTS:
            raise BadRequest(f"One request takes {MAX_INPUTS:,} texts at most. Send them in several.")
        super().__init__([request])
        self.results: dict[int, Json] = {}

    def ordered(self) -> list[Json]:
        indexes = range(len(self.requests[0].inputs))
        if self.results.keys() != set(indexes):
            raise ModelFailed("The model did not give one result for each text. Try again.")
        return [self.results[index] for index in indexes]

    def envelope(self) -> Json:
        tokens = self.usage.prompt_tokens
        usage = {"prompt_tokens": tokens, "total_tokens": tokens}
        return {"object": "list", "model": self.started.model, "usage": usage}


class EmbeddingBody(Addressed):
    input: Texts
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: int | None = Field(None, ge=1)

    def reply(self) -> "EmbeddingReply":
        return EmbeddingReply(self)


def _floats(data: bytes) -> Sequence[float]:
    return struct.unpack_from(f"<{len(data) // 4}f", data)


def _shortened(data: bytes, dimensions: int) -> bytes:
    if dimensions > len(data) // 4:
        raise BadRequest(
            f"This model's vectors have {len(data) // 4} dimensions. Ask for that many or fewer."
        )
    kept = _floats(data[: 4 * dimensions])
    length = math.hypot(*kept) or 1
    return struct.pack(f"<{dimensions}f", *(value / length for value in kept))


class EmbeddingReply(BatchReply):
    def __init__(self, body: EmbeddingBody) -> None:
        super().__init__(Request(model=body.model, task="embed", inputs=tuple(body.input)))
        self._body = body

    def add(self, answer: Answer, delta: Delta) -> Iterator[Json | bytes]:
        if isinstance(delta, Vector):
            data = _shortened(delta.data, self._body.dimensions) if self._body.dimensions else delta.data
            vector = _floats(data) if self._body.encoding_format == "float" else base64.b64encode(data)
            self.results[delta.index] = {"object": "embedding", "index": delta.index, "embedding": vector}
        return super().add(answer, delta)

    def whole(self) -> Json:
        return {**self.envelope(), "data": self.ordered()}


class RerankBody(Addressed):
    query: str
    documents: Items[
        Annotated[str, BeforeValidator(lambda it: it.get("text") if isinstance(it, dict) else it)]
    ] = Field(min_length=1)
    top_n: int | None = Field(None, ge=1)
    return_documents: bool = False

    def reply(self) -> "RerankReply":
        return RerankReply(self)


class RerankReply(BatchReply):
    def __init__(self, body: RerankBody) -> None:
        super().__init__(
            Request(model=body.model, task="rerank", prompt=body.query, inputs=tuple(body.documents))
        )
        self._body = body
        self._scores: dict[object, float] = {}

    def add(self, answer: Answer, delta: Delta) -> Iterator[Json | bytes]:
        if isinstance(delta, Score):
            self.results[delta.index] = {"index": delta.index, "relevance_score": delta.score}
            self._scores[delta.index] = delta.score
        return super().add(answer, delta)

    def whole(self) -> Json:
        results = self.ordered()
        if self._body.return_documents:
            texts = self._body.documents
            results = [
                {**result, "document": {"text": text}} for result, text in zip(results, texts, strict=True)
            ]
        results.sort(key=lambda result: -self._scores[result["index"]])
        return {**self.envelope(), "results": results[: self._body.top_n]}
