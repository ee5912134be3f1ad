import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from gguf import GGUFReader

from benchmarks.random_models import Shape, write_model
from engine.core.request import Request, Sampling
from engine.inference import tuning
from engine.inference.chat_model import ChatModel
from engine.inference.llama.context import Context
from engine.inference.llama.drafters import PredictionHead, SmallModel
from engine.inference.llama.weights import Weights
from engine.inference.runtime import Piece
from engine.inference.tuning import tune
from engine.inference.wire import Outbox
from engine.models.hardware import scan
from engine.models.header import read_header
from tests.inference.rig import Counting, Rig, text
from tests.tiny_models import KINDS

PROMPT = list(range(10, 50))


def context(weights):
    return Context(weights, size=2048, sequences=4, batch=128, threads=1)


def right_guesses(runtime, drafter, steps):
    """Write greedily, guess three tokens at each step, and say which share of the guesses came true."""
    tokens, guesses, start = list(PROMPT), {}, 0
    for step in range(steps):
        runtime.decode([Piece(0, start, np.array(tokens[start:], np.int32), 1)])
        start = len(tokens)
        tokens.append(int(runtime.logits(0, 0)[0].argmax()))
        drafter.note(0, 0)
        if step % 2 and step < steps - 4:
            guesses[len(tokens)] = drafter.guess(np.array(tokens, np.int32), 3).tolist()
    return np.mean([guess == tokens[at : at + 3] for at, guess in guesses.items()])


def test_a_model_guesses_its_own_tokens(tiny_models):
    weights = Weights(tiny_models["full"])
    assert right_guesses(context(weights), SmallModel(weights, 261, 1), 60) > 0.9


@pytest.fixture(scope="module")
def headed(tmp_path_factory, byte_tokenizer):
    """A model whose next token depends on the last one alone, and a head that has learnt just that."""
    shape = replace(KINDS["hybrid"], prediction_head=True)
    path = write_model(tmp_path_factory.mktemp("head") / "headed.gguf", shape, byte_tokenizer)
    for tensor in GGUFReader(path, "r+").tensors:
        if tensor.name.endswith(("attn_output.weight", "ssm_out.weight", "ffn_down.weight")):
            tensor.data[:] = 0
        elif tensor.name.endswith("eh_proj.weight"):
            tensor.data[:] = np.eye(64, 128)
    return path


def test_a_prediction_head_guesses_its_models_tokens_past_its_own_window(headed):
    weights = Weights(headed, head=True)
    runtime = context(weights)
    assert right_guesses(runtime, PredictionHead(weights, runtime, 1), 1100) == 1


class Oracle:
    def __init__(self, tokens):
        self.tokens, self.asked = np.array(tokens, np.int32), 0

    def reset(self):
        pass

    def note(self, piece, output):
        pass

    def guess(self, tokens, count):
        self.asked += 1
        return self.tokens[len(tokens) : len(tokens) + count]


@pytest.mark.parametrize("rewinds", [True, False])
def test_a_drafter_that_is_always_wrong_is_switched_off_and_changes_nothing(rewinds):
    drafter = Oracle(text(9, 600))
    job = Rig(Counting(rewinds=rewinds), drafter=drafter).answer(PROMPT, text(1, 500))
    assert job.tokens[40:].tolist() == text(1, 500)
    assert 0 < drafter.asked <= 8


def test_a_good_and_quick_drafter_stays_on():
    rig = Rig(Counting(step_seconds=0.002), drafter=Oracle(PROMPT + text(1, 500)))
    assert rig.answer(PROMPT, text(1, 500)).tokens[40:].tolist() == text(1, 500)
    assert len(rig.runtime.steps) < 250


@pytest.fixture(scope="module")
def big(tmp_path_factory, byte_tokenizer):
    return write_model(
        tmp_path_factory.mktemp("big") / "big.gguf", Shape("llama", 6, 128, 256, 2, 1), byte_tokenizer
    )


def test_a_far_smaller_relative_is_chosen_to_guess(big, tiny_models, smollm):
    others = [*tiny_models.values(), smollm, big]
    assert tune("big", big, read_header(big), scan(), others=others).draft == tiny_models["full"]
    assert tune("smollm", smollm, read_header(smollm), scan(), others=others).draft is None


def answer_and_guesses(path, others=()):
    """Runs the model as its worker does, and counts the tokens that it did not wait a step for."""
    load = tune("tiny", path, read_header(path), scan(), others=others, pool=1024, threads=1)
    model = ChatModel(load, Outbox(io.BytesIO()))
    sampling = Sampling(temperature=0, ignore_eos=True)
    _, answer = model.prepare(Request(task="complete", prompt="abc", max_tokens=40, sampling=sampling))
    answer.lookup.guess = lambda most: None
    model.loop.add(1, answer)
    steps = 0
    while model.loop.busy:
        model.loop.step()
        steps += 1
    return answer.job.tokens.tolist(), 40 - steps


def test_a_loaded_model_guesses_with_its_head_and_answers_the_same(headed, monkeypatch):
    tokens, guessed = answer_and_guesses(headed)
    assert guessed > 10
    monkeypatch.setattr(tuning, "_WITH_HEADS", ())
    assert answer_and_guesses(headed) == (tokens, 0)


def test_a_loaded_model_guesses_with_a_relative_and_answers_the_same(tiny_models, tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "_DRAFT_SPEEDUP", 1)
    model = tiny_models["full"]
    tokens, guessed = answer_and_guesses(model, [Path(shutil.copy(model, tmp_path))])
    assert guessed > 10
    assert answer_and_guesses(model) == (tokens, 0)
