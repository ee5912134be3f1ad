"""Whatever the cache does, each kind of model gives the logits of a cold run."""

import random
from functools import cache

import numpy as np
import pytest

from engine.core.request import OWNER, Caller
from engine.inference.llama.context import Context
from engine.inference.llama.weights import Weights
from engine.inference.runtime import CANDIDATES, Piece
from tests.inference.rig import Rig

ROUNDING = 0.02  # The logits have a spread of 1, and one wrong token in the cache moves them by 0.1 or more.


@cache
def weights(path):
    return Weights(path)


def context(path, **options):
    return Context(weights(path), **{"size": 1024, "sequences": 7, "batch": 128, "threads": 1, **options})


def cold_logits(runtime, job):
    """The logits for each token of the job's answer, computed from an empty cache."""
    runtime.cut(0, 0)
    tokens, rows = job.tokens[: job.length - 1], []
    for start in range(0, len(tokens), 64):
        part = tokens[start : start + 64]
        runtime.decode([Piece(0, start, part, len(part))])
        rows += [runtime.logits(0, row)[0].copy() for row in range(len(part))]
    return rows[job.prompt_length - 1 :]


class Household:
    """People who continue, edit, retry and abandon chats at random."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.blocks = [self.words(40), self.words(140)]
        self.chats = []
        self.jobs = []

    def words(self, length):
        return [self.random.randrange(5, 261) for _ in range(length)]

    def send(self, rig, seed=None):
        pick = self.random
        if not self.chats or pick.random() < 0.2:
            caller = pick.choice([OWNER, OWNER, Caller(kind="peer", id="a")])
            self.chats.append((caller, f"chat {len(self.chats)}", [pick.choice(self.blocks)]))
        caller, chat, turns = pick.choice(self.chats[-5:])
        if pick.random() < 0.25 or sum(map(len, turns)) > 500:
            del turns[pick.randint(1, len(turns)) :]
        before = [token for turn in turns for token in turn]
        question = self.words(pick.randint(1, 120))
        prompt = [*before, *question, 3, 4]
        # An answer that copies from the prompt, with a change, makes drafts both right and wrong.
        start = pick.randrange(len(prompt))
        reply = prompt[start : start + pick.randint(1, 40)] + self.words(2) + prompt[: pick.randint(0, 30)]
        turns += [question, [3, 4, *reply] if pick.random() < 0.7 else self.words(5)]
        boundaries = len(turns[0]), len(before), len(prompt) - 2
        job = rig.ask(
            prompt, reply, caller=caller, chat=chat, shared=boundaries[0], boundaries=boundaries, seed=seed
        )
        self.jobs.append(job)

    def act(self, rig):
        chance = self.random.random()
        if chance < 0.5:
            for _ in range(self.random.choice([1, 1, 4])):
                self.send(rig, seed=self.random.choice([None, None, None, 1]))
        elif chance < 0.6 and self.jobs:
            rig.loop.cancel(self.random.choice(self.jobs[-3:]).ticket)
        elif chance < 0.63 and self.chats:
            rig.loop.forget(self.random.choice(self.chats)[1])
        steps = iter(range(self.random.choice([2, 20, 200])))
        rig.run(until=lambda: next(steps, None) is None)


class Watched(Context):
    restores = drafts = 0

    def restore(self, sequence, state):
        Watched.restores += 1
        return super().restore(sequence, state)

    def decode(self, pieces):
        Watched.drafts += any(piece.outputs > 1 for piece in pieces)
        super().decode(pieces)


@pytest.mark.parametrize("seed", range(3))
def test_forks_rewinds_cancellations_evictions_and_restores_change_no_logit(tiny_model, tmp_path, seed):
    people = Household(seed)
    Watched.restores = Watched.drafts = 0
    for _restart in range(3):
        runtime = Watched(
            weights(tiny_model), size=1024, sequences=7, batch=128, threads=1, narrows=seed == 2
        )
        runtime.accelerated = seed == 2  # On a GPU, prompts and answers share a batch.
        rig = Rig(runtime, tmp_path)
        for _ in range(25):
            people.act(rig)
        rig.run()
        rig.stop()
    reference = context(tiny_model)
    for job in people.jobs:
        if job.script.shown:
            shown = [logits for logits, _ in job.script.shown]
            np.testing.assert_allclose(shown, cold_logits(reference, job), atol=ROUNDING)
    assert Watched.restores > 3
    assert Watched.drafts > 3
    assert sum(job.cached or 0 for job in people.jobs) > 0.3 * sum(job.prompt_length for job in people.jobs)


def test_a_seeded_request_sent_alone_gets_the_very_same_logits_each_time(tiny_model, tmp_path):
    people = Household(5)
    prompt = people.blocks[1] + people.words(230)
    reply = prompt[150:200] + people.words(5)
    runs = []
    for _restart in range(2):
        rig = Rig(context(tiny_model), tmp_path)
        for _ in range(3):
            runs.append(rig.answer(prompt, reply, shared=140, boundaries=(140, 360), seed=1))
            for _ in range(4):
                people.act(rig)
            rig.run()
        rig.stop()
    for run in runs[1:]:
        assert np.array_equal([row for row, _ in run.script.shown], [row for row, _ in runs[0].script.shown])
    assert runs[0].cached == 0
    assert max(run.cached for run in runs) > 300


def test_equal_prompts_in_one_batch_keep_their_own_logits(tiny_model):
    people, rig = Household(0), Rig(context(tiny_model))
    jobs = [rig.ask(people.words(16)) for _ in range(4)]
    assert rig.run() == 1
    for job in jobs:
        np.testing.assert_allclose(
            job.script.shown[0][0], cold_logits(context(tiny_model), job)[0], atol=ROUNDING
        )


def test_the_device_picks_the_likeliest_candidates_beside_a_job_that_needs_all_logits(tiny_model):
    people, rig = Household(0), Rig(context(tiny_model, narrows=True))
    for wanted in (True, False) * 2, (False,) * 4, (False,) * 4, (False, True) * 2:
        jobs = [rig.ask(people.words(12), people.words(4), takes_candidates=narrow) for narrow in wanted]
        rig.run()
        for job, narrow in zip(jobs, wanted, strict=True):
            for (logits, ids), cold in zip(
                job.script.shown, cold_logits(context(tiny_model), job), strict=True
            ):
                assert len(logits) == (CANDIDATES if narrow else len(cold))
                np.testing.assert_allclose(logits, cold[ids] if narrow else cold, atol=ROUNDING)
                np.testing.assert_allclose(np.sort(logits), np.sort(cold)[-len(logits) :], atol=ROUNDING)
