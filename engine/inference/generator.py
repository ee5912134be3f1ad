"""The step loop of a chat model: schedule, run one batch, sample."""

import time
from dataclasses import dataclass, replace

import numpy as np

from engine.core.errors import ConsoleError
from engine.inference.answer import Answer
from engine.inference.batching import Batching
from engine.inference.drafting import Drafter
from engine.inference.job import Job
from engine.inference.pool import Pool, Sequence
from engine.inference.runtime import Piece
from engine.inference.scheduler import Scheduler
from engine.inference.speculation import Speculation
from engine.inference.vocabulary import Tokens
from engine.inference.wire import Outbox

_CROWD = 4
"""With fewer jobs in a step, whole logits cost less than setting the device up to narrow them again."""


@dataclass(slots=True)
class _Work:
    job: Job
    count: int
    draft: Tokens | None = None
    backup: Sequence | None = None
    """The sequence as it was before the draft, where the model cannot take tokens back."""


class Generator:
    def __init__(self, pool: Pool, outbox: Outbox, drafter: Drafter | None = None) -> None:
        self._pool = pool
        self._runtime = pool.runtime
        self._outbox = outbox
        self._scheduler = Scheduler(pool)
        self._batching = Batching(pool.runtime)
        self._speculation = Speculation(pool.runtime, drafter)
        self._answers: dict[Job, tuple[int, Answer]] = {}

    @property
    def busy(self) -> bool:
        return bool(self._answers)

    def add(self, ticket: int, answer: Answer) -> None:
        self._answers[answer.job] = ticket, answer
        self._scheduler.add(answer.job)

    def cancel(self, ticket: int) -> None:
        for job in [job for job, (number, _) in self._answers.items() if number == ticket]:
            self._end(job)

    def forget(self, chat_id: str) -> None:
        self._scheduler.forget(chat_id)

    def rest(self) -> bool:
        """Do a little of what was left for a quiet moment, and say whether there is more."""
        if self._pool.persist_one():
            return True
        self._pool.shelf.flush()
        self._pool.shelf.expire()
        return False

    def step(self) -> None:
        """Advance the running jobs by one batch."""
        self._scheduler.admit()
        batch = self._plan()
        job = batch[0].job
        if job.sequence and (picture := job.pictures.get(job.computed)):
            self._outbox.flush()
            picture.compute(job.sequence.id, job.position)
            self._scheduler.advance(job, job.computed + picture.cells)
        else:
            self._decode(batch)

    def _decode(self, batch: list[_Work]) -> None:
        pieces = [self._piece(work, crowded=len(batch) >= _CROWD) for work in batch]
        width = sum(len(piece.tokens) for piece in pieces)
        writing = all(work.count == 1 for work in batch)
        self._outbox.flush(unless_recent=writing)
        began = time.perf_counter()
        self._runtime.decode(pieces)
        seconds = time.perf_counter() - began
        if writing:
            self._speculation.costs.measure(width, sum(p.start for p in pieces) / len(pieces), seconds)
        else:
            self._batching.measure(width, seconds)
        for index, work in enumerate(batch):
            self._accept(index, work, alone=len(batch) == 1)

    def _plan(self) -> list[_Work]:
        while True:
            plan = self._batching.plan(self._scheduler.running, self._scheduler.steps)
            if self._pool.reserve(sum(count for _, count in plan)):
                break
            self._scheduler.park_one()
        batch = [_Work(job, count) for job, count in plan]
        if all(job.pending == 1 for job, _ in plan):
            self._add_drafts(batch)
        return batch

    def _add_drafts(self, batch: list[_Work]) -> None:
        drafts = self._speculation.drafts({work.job: self._answers[work.job][1].lookup for work in batch})
        if not drafts or not self._pool.reserve(sum(map(len, drafts.values())) + len(batch)):
            return
        for work in batch:
            if work.job in drafts and work.job.sequence:
                if not self._runtime.undoes:
                    work.backup = self._pool.open(
                        replace(work.job.sequence.prefix), work.job.sequence, needed=False
                    )
                if self._runtime.undoes or work.backup:
                    work.draft = drafts[work.job]

    def _piece(self, work: _Work, *, crowded: bool) -> Piece:
        job = work.job
        assert job.sequence
        tokens = job.tokens[job.computed : job.computed + work.count]
        outputs = int(work.count == job.pending)
        answer = self._answers[job][1]
        if work.draft is not None:
            tokens, outputs = np.concatenate([tokens, work.draft]), 1 + len(work.draft)
            answer.takes_candidates = False
        if crowded or not answer.takes_candidates:
            self._runtime.narrow(job.sequence.id, answer.takes_candidates)
        return Piece(job.sequence.id, job.position, tokens, outputs)

    def _accept(self, index: int, work: _Work, *, alone: bool) -> None:
        job = work.job
        if work.count < job.pending:
            self._scheduler.advance(job, job.computed + work.count)
            return
        ticket, answer = self._answers[job]
        draft = [] if work.draft is None else work.draft.tolist()
        first, computed = job.length == job.prompt_length, job.length
        try:
            for output, guessed in enumerate([*draft, None]):
                self._outbox.add(ticket, answer.extend(*self._runtime.logits(index, output)))
                if alone and self._speculation.drafting:
                    self._speculation.drafting.note(job, index, output)
                if answer.done or job.tokens[-1] != guessed:
                    break
        except ConsoleError as error:
            self._outbox.add(ticket, [error])
            answer.done = True
        self._keep(work, computed + output, taken_back=len(draft) - output)
        if answer.done:
            self._end(job)
        self._outbox.urgent |= first or answer.done

    def _keep(self, work: _Work, computed: int, taken_back: int) -> None:
        job = work.job
        assert job.sequence
        if taken_back and work.backup:
            self._pool.drop(job.sequence)
            job.sequence = work.backup
            return
        if taken_back:
            self._runtime.cut(job.sequence.id, job.position + computed - job.computed)
        if work.backup:
            self._pool.drop(work.backup)
        self._scheduler.advance(job, computed)

    def _end(self, job: Job) -> None:
        self._scheduler.remove(job)
        del self._answers[job]
