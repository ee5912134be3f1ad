"""OpenAI's `/v1/completions`: text that is continued with no chat template."""

from collections import Counter
from collections.abc import Sequence

from pydantic import Field

from engine.core.deltas import Logprobs
from engine.core.errors import Unsupported
from engine.core.request import Request
from engine.server.v1.choices import ChoicesBody, ChoicesReply, token_text
from engine.server.v1.content import Texts
from engine.server.v1.reply import Answer, Events
from engine.server.v1.wire import Json


class CompletionBody(ChoicesBody):
    prompt: Texts
    suffix: str = ""
    max_tokens: int | None = 16
    logprobs: int | None = Field(None, ge=0, le=20)
    echo: bool = False
    best_of: int = 1

    def reply(self) -> "CompletionReply":
        if self.best_of > self.n:
            raise Unsupported("`best_of` is not offered. Ask for `n` answers with `logprobs`, and pick one.")
        if self.echo and self.logprobs is not None:
            raise Unsupported("The prompt's own log probabilities are not computed. Leave `echo` out.")
        rest = {"task": "complete", "suffix": self.suffix, "logprobs": self.logprobs}
        request = self.base_request().model_copy(update=rest)
        return CompletionReply(self, [request.model_copy(update={"prompt": text}) for text in self.prompt])


class CompletionReply(ChoicesReply):
    id_prefix = "cmpl-"
    whole_object = chunk_object = "text_completion"

    def __init__(self, body: CompletionBody, prompts: Sequence[Request]) -> None:
        super().__init__(body, prompts)
        self._echoes = [request.prompt if body.echo else "" for request in self.requests]
        self._offsets = Counter({index: len(request.prompt) for index, request in enumerate(self.requests)})

    def _logprobs(self, answer: Answer, tokens: Sequence[Logprobs]) -> Json:
        offsets = []
        for token in tokens:
            offsets.append(self._offsets[answer.index])
            # Every byte of UTF-8 begins a character, except those of the form 10xxxxxx.
            self._offsets[answer.index] += sum(byte >> 6 != 0b10 for byte in token.chosen.piece)
        return {
            "tokens": [token_text(token.chosen) for token in tokens],
            "token_logprobs": [token.chosen.logprob for token in tokens],
            "top_logprobs": [{token_text(other): other.logprob for other in token.top} for token in tokens],
            "text_offset": offsets,
        }

    def _choice(self, answer: Answer, text: str, tokens: Sequence[Logprobs], reason: str | None) -> Json:
        logprobs = self._logprobs(answer, tokens) if self.wants_logprobs else None
        return {"index": answer.index, "text": text, "logprobs": logprobs, "finish_reason": reason}

    def began(self) -> Events:
        for answer, echo in zip(self.answers, self._echoes, strict=True):
            if echo:
                yield self.envelope(self._choice(answer, echo, (), None))

    def block_grew(self, answer: Answer, text: str, logprobs: list[Logprobs]) -> Events:
        if self.streamed and answer.blocks[-1].kind == "text":
            yield self.envelope(self._choice(answer, text, logprobs, None))

    def answer_ended(self, answer: Answer) -> Events:
        yield self.envelope(self._choice(answer, "", (), answer.finished.reason))

    def choice(self, answer: Answer) -> Json:
        text = self._echoes[answer.index] + answer.joined("text")
        return self._choice(answer, text, answer.logprobs, answer.finished.reason)
