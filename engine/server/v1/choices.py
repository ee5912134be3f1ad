"""What chat completions and completions share: numbered choices, chunks and usage."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field

from engine.core.deltas import Logprob, Logprobs
from engine.core.errors import BadRequest
from engine.core.request import Request
from engine.server.v1.options import Generation
from engine.server.v1.reply import Answer, Events, Reply, new_id
from engine.server.v1.wire import Json, Wire

MAX_CHOICES = 16


def token_text(token: Logprob) -> str:
    """Half a character is shown as its escaped bytes, as OpenAI does."""
    return token.piece.decode(errors="backslashreplace")


def logprob_entries(tokens: Sequence[Logprobs]) -> list[Json]:
    def entry(token: Logprob) -> Json:
        return {"token": token_text(token), "bytes": list(token.piece), "logprob": token.logprob}

    return [
        {**entry(token.chosen), "top_logprobs": [entry(other) for other in token.top]} for token in tokens
    ]


class StreamOptions(Wire):
    include_usage: bool = False


class ChoicesBody(Generation):
    n: int = Field(1, ge=1, le=MAX_CHOICES)
    stream_options: StreamOptions | None = None


def _reseeded(request: Request, choice: int) -> Request:
    """One seed for every choice would make them all the same."""
    if request.sampling.seed is None or choice == 0:
        return request
    sampling = request.sampling.model_copy(update={"seed": (request.sampling.seed + choice) % 2**63})
    return request.model_copy(update={"sampling": sampling})


class ChoicesReply(Reply):
    id_prefix: ClassVar[str]
    whole_object: ClassVar[str]
    chunk_object: ClassVar[str]

    def __init__(self, body: ChoicesBody, prompts: Sequence[Request]) -> None:
        if len(prompts) * body.n > MAX_CHOICES:
            raise BadRequest(f"One request can ask for {MAX_CHOICES} answers at most. Send several requests.")
        requests = [_reseeded(request, choice) for request in prompts for choice in range(body.n)]
        super().__init__(requests, streamed=body.stream, choices=body.n)
        self.id = new_id(self.id_prefix)
        self.include_usage = body.stream_options is not None and body.stream_options.include_usage
        self.wants_logprobs = prompts[0].logprobs is not None

    @abstractmethod
    def choice(self, answer: Answer) -> Json:
        """One finished answer, for a response that is not streamed."""

    def envelope(self, *choices: Json) -> Json:
        return {
            "id": self.id,
            "object": self.chunk_object if self.streamed else self.whole_object,
            "created": self.created,
            "model": self.started.model,
            "choices": choices,
        }

    def _with_usage(self, *choices: Json) -> Json:
        usage = self.usage
        counts = {
            "prompt_tokens": usage.prompt_tokens,
            "completion_tokens": usage.completion_tokens,
            "total_tokens": usage.prompt_tokens + usage.completion_tokens,
            "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
            "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        }
        return {**self.envelope(*choices), "usage": counts}

    def whole(self) -> Json:
        return self._with_usage(*map(self.choice, self.answers))

    def ended(self) -> Events:
        if self.include_usage:
            yield self._with_usage()
        yield b"data: [DONE]\n\n"
