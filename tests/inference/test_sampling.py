from collections import Counter

import numpy as np
import pytest

from engine.core.request import Sampling
from engine.inference.sampling import Sampler, log_probabilities

LOGITS = np.log(np.array([0.1, 0.4, 0.05, 0.3, 0.15], np.float32))
PLAIN = Sampling(temperature=1, top_k=0, top_p=1, min_p=0)
NOTHING = np.array([], np.int32)


def draws(count, banned=(), history=NOTHING, **options):
    sampler = Sampler(Sampling(seed=1, **options), PLAIN, banned)
    return [sampler.sample(LOGITS, None, history) for _ in range(count)]


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, [0.1, 0.4, 0.05, 0.3, 0.15]),
        ({"temperature": 0.5}, [1, 16, 0.25, 9, 2.25]),
        ({"temperature": 0}, [0, 1, 0, 0, 0]),
        ({"top_k": 2}, [0, 4, 0, 3, 0]),
        ({"top_p": 0.8}, [0, 4, 0, 3, 1.5]),
        ({"top_p": 0}, [0, 1, 0, 0, 0]),
        ({"min_p": 0.2}, [1, 4, 0, 3, 1.5]),
        ({"min_p": 1}, [0, 1, 0, 0, 0]),
        ({"logit_bias": {1: -100, 2: float(np.log(2))}}, [1, 0, 1, 3, 1.5]),
        ({"banned": [1, 3]}, [1, 0, 0.5, 0, 1.5]),
    ],
)
def test_tokens_are_drawn_in_the_right_proportions(options, weights):
    counts = Counter(draws(3000, **options))
    expected = np.array(weights) / sum(weights)
    np.testing.assert_allclose([counts[token] / 3000 for token in range(5)], expected, atol=0.025)
    assert set(counts) == set(np.flatnonzero(expected))


def test_penalties_move_on_from_what_was_said():
    assert draws(3, temperature=0, presence_penalty=2) == [1, 3, 4]
    assert draws(4, temperature=0, frequency_penalty=0.4) == [1, 3, 1, 3]
    assert draws(1, temperature=0, repeat_penalty=2, history=np.array([1], np.int32)) == [3]


def test_candidates_from_the_device_give_the_same_tokens_as_all_logits():
    logits = np.random.default_rng(0).normal(size=1000).astype(np.float32)
    ids = np.argsort(logits)[-64:].astype(np.int32)
    whole, narrow = (Sampler(Sampling(seed=2, top_k=40), PLAIN, [int(ids[-1])]) for _ in range(2))
    assert narrow.takes_candidates
    for _ in range(200):
        assert narrow.sample(logits[ids], ids, NOTHING) == whole.sample(logits, None, NOTHING)


def test_log_probabilities_are_the_models_own():
    tokens, values = zip(*log_probabilities(LOGITS + 5, 2, 2), strict=True)
    assert tokens == (2, 1, 3)
    np.testing.assert_allclose(np.exp(values), [0.05, 0.4, 0.3], atol=1e-5)
