import os
import struct
import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.core.errors import BadRequest, ConsoleError, DamagedModel, UnknownModel, Unsupported
from engine.models.header import read_contents, read_header
from engine.models.layers import Layers
from tests.models.ggufs import write_gguf, write_projector

HUGE = 1 << 60


def start(tensors, keys):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, keys)


def text(value):
    return struct.pack("<Q", len(value)) + value


def test_smollm_reads_as_its_published_configuration(smollm):
    header = read_header(smollm)
    assert (header.architecture, header.kind, header.context) == ("llama", "chat", 8192)
    assert (header.parameters, header.vocabulary) == (134_515_008, 49152)
    assert header.kv_bytes_per_token == 30 * 3 * 64 * 2 * 2
    assert header.active_bytes == header.weight_bytes == pytest.approx(smollm.stat().st_size, rel=0.02)


def test_gemma_4s_real_header_has_two_kinds_of_layer(assets):
    layers = Layers(read_contents(assets / "llama.cpp/ggml-vocab-gemma-4.gguf"))
    assert layers.kv_bytes_per_token() == 2 * 2 * (25 * 8 * 256 + 5 * 2 * 512)


SSM = {"ssm.conv_kernel": 4, "ssm.inner_size": 32, "ssm.state_size": 8, "ssm.group_count": 2}
STATE = 4 * (3 * (32 + 2 * 2 * 8) + 32 * 8)
LAYER = 2 * 4 * (16 + 16)
LATENT = {"attention.head_count_kv": 1, "attention.key_length": 576, "attention.key_length_mla": 256}


@pytest.mark.parametrize(
    ("architecture", "settings", "kv", "state"),
    [
        ("llama", {"attention.head_count_kv": [4, 2]}, 1.5 * LAYER, 0),
        ("gemma4", {"block_count": 6, "attention.shared_kv_layers": 2}, 4 * LAYER, 0),
        ("deepseek2", LATENT, 2 * 2 * 576, 0),
        ("qwen35", {"block_count": 9, "nextn_predict_layers": 1, **SSM}, 2 * LAYER, 6 * STATE),
        ("qwen35", {"attention.recurrent_layers": [True, False], **SSM}, LAYER, STATE),
        ("granitehybrid", {"attention.head_count_kv": [0, 4], **SSM}, LAYER, STATE),
        ("nemotron_h", {"attention.head_count_kv": [0, 0], "feed_forward_length": [0, 9], **SSM}, 0, STATE),
        ("falcon-h1", SSM, 2 * LAYER, 2 * STATE),
        ("mamba2", {"attention.head_count": 0, **SSM}, 0, 2 * STATE),
        ("lfm2", {"attention.head_count_kv": [0, 4], "shortconv.l_cache": 3}, LAYER, 4 * 2 * 64),
        ("bert", {"attention.causal": False}, 0, 0),
    ],
)
def test_only_layers_that_keep_a_cache_count(architecture, settings, kv, state, tmp_path):
    header = read_header(write_gguf(tmp_path / "m.gguf", architecture=architecture, settings=settings))
    assert (header.kv_bytes_per_token, header.state_bytes_per_sequence) == (kv, state)


def test_a_token_reads_only_its_experts_and_no_lookup_table(tmp_path):
    tensors = {"token_embd.weight": 640, "output.weight": 320, "blk.0.ffn_up_exps.weight": 6400}
    path = write_gguf(
        tmp_path / "m.gguf", settings={"expert_count": 8, "expert_used_count": 2}, tensors=tensors
    )
    assert (read_header(path).weight_bytes, read_header(path).active_bytes) == (7360, 320 + 1600)


def test_parts_are_summed_from_any_of_them_and_a_missing_one_is_named(tmp_path):
    first = write_gguf(tmp_path / "m.gguf", 8192, parts=3)
    assert (
        read_header(first).weight_bytes
        == read_header(tmp_path / "m-00003-of-00003.gguf").weight_bytes
        == 8192
    )
    (tmp_path / "m-00002-of-00003.gguf").unlink()
    with pytest.raises(DamagedModel, match=r"m-00002-of-00003.gguf is missing"):
        read_header(first)
    with pytest.raises(DamagedModel, match="one of 3 parts"):
        read_header(first.rename(tmp_path / "renamed.gguf"))


def test_a_file_cut_anywhere_is_refused(tmp_path):
    whole = write_gguf(tmp_path / "m.gguf", 64, keys={"tokenizer.ggml.tokens": ["a", "b"]}).read_bytes()
    for length in range(len(whole)):
        (tmp_path / "m.gguf").write_bytes(whole[:length])
        with pytest.raises(DamagedModel):
            read_header(tmp_path / "m.gguf")


@pytest.mark.parametrize(
    "claim",
    [
        start(HUGE, 0),
        start(0, HUGE),
        start(0, 1) + struct.pack("<Q", HUGE),
        start(0, 1) + text(b"k") + struct.pack("<IQ", 8, HUGE),
        start(0, 1) + text(b"k") + struct.pack("<IIQ", 9, 8, HUGE),
        start(0, 1) + text(b"k") + struct.pack("<IIQ", 9, 4, HUGE),
        start(0, 1) + text(b"k") + struct.pack("<IIQ", 9, 9, 1) * 5000,
        start(1, 0) + text(b"t") + struct.pack("<I", 1 << 31),
        start(1, 0) + text(b"t") + struct.pack("<I4QIQ", 4, HUGE, HUGE, HUGE, HUGE, 0, 0),
    ],
    ids=range(9),
)
def test_absurd_counts_are_refused_without_taking_memory(claim, tmp_path):
    read_header(write_gguf(tmp_path / "m.gguf"))
    (tmp_path / "m.gguf").write_bytes(claim)
    os.truncate(tmp_path / "m.gguf", 100 << 20)
    tracemalloc.start()
    with pytest.raises(DamagedModel, match="download it again"):
        read_header(tmp_path / "m.gguf")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6


@given(changes=st.dictionaries(st.integers(0, 499), st.integers(0, 255), min_size=1, max_size=4))
def test_any_damage_is_either_harmless_or_explained(changes, tmp_path):
    data = bytearray(write_gguf(tmp_path / "m.gguf", architecture="qwen35", settings=SSM).read_bytes())
    for place, value in changes.items():
        data[place] = value
    (tmp_path / "m.gguf").write_bytes(data)
    with suppress(ConsoleError):
        assert 0 < read_header(tmp_path / "m.gguf").weight_bytes < len(data)


def test_other_things_than_a_model_are_told_apart(tmp_path):
    (tmp_path / "page.gguf").write_text("<!doctype html><title>Model card</title>")
    for path, error, words in [
        (tmp_path / "page.gguf", DamagedModel, "not a GGUF model"),
        (tmp_path / "none.gguf", UnknownModel, "no file at"),
        (tmp_path, BadRequest, "not a file"),
        (write_projector(tmp_path / "mmproj.gguf"), Unsupported, "main file"),
    ]:
        with pytest.raises(error, match=words):
            read_header(path)
