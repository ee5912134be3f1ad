"""Turns one job's logits into tokens, and its tokens into deltas."""

from engine.core.deltas import Delta, Finished, FinishReason, Logprob, Logprobs, Usage
from engine.core.request import Request
from engine.inference.formats import Reply
from engine.inference.job import Job
from engine.inference.lookup import Lookup
from engine.inference.runtime import Logits
from engine.inference.sampling import Sampler, log_probabilities
from engine.inference.vocabulary import Tokens, Vocabulary


class Answer:
    def __init__(
        self, request: Request, job: Job, sampler: Sampler, reply: Reply, vocabulary: Vocabulary
    ) -> None:
        self.job = job
        self.lookup = Lookup(job)
        self.takes_candidates = sampler.takes_candidates and request.logprobs is None
        self.done = False
        self._logprobs = request.logprobs
        self._sampler = sampler
        self._reply = reply
        self._vocabulary = vocabulary

    def extend(self, logits: Logits, ids: Tokens | None) -> list[Delta]:
        """Add one token to the job."""
        job, reply = self.job, self._reply
        token = self._sampler.sample(logits, ids, job.tokens)
        job.append(token)
        if token in self._vocabulary.ends:
            return self._finish(truncated=False)
        deltas = reply.feed(token)
        if self._logprobs is not None:
            chosen, *top = (
                Logprob(piece=self._vocabulary.pieces[index], logprob=value)
                for index, value in log_probabilities(logits, token, self._logprobs)
            )
            deltas = [Logprobs(chosen=chosen, top=tuple(top)), *deltas]
        if reply.done or job.length == job.limit:
            return [*deltas, *self._finish(truncated=not reply.done)]
        return deltas

    def _finish(self, *, truncated: bool) -> list[Delta]:
        job, reply = self.job, self._reply
        self.done = True
        deltas = reply.finish(truncated)
        reason: FinishReason = "length" if truncated else "tool_calls" if reply.called else "stop"
        usage = Usage(
            prompt_tokens=job.prompt_length,
            cached_tokens=job.cached or 0,
            completion_tokens=job.length - job.prompt_length,
            reasoning_tokens=reply.reasoning_tokens,
        )
        return [*deltas, Finished(reason=reason, usage=usage, stop=reply.stop)]
