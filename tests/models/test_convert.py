import codecs
import ctypes
import json
import tracemalloc
from pathlib import Path

import llama_cpp
import numpy as np
import pytest
from gguf import GGUFReader

from engine.core.errors import DamagedModel, Unsupported
from engine.models.convert import convert
from engine.models.convert.bert import SECOND_SEGMENT
from engine.models.header import read_header
from tests.models.checkpoints import SMOLLM, VARIANTS, write_checkpoint

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text())


def converted(folder, tmp_path, **options):
    convert(folder, tmp_path / "out.gguf")
    return llama_cpp.Llama(
        str(tmp_path / "out.gguf"), n_ctx=256, n_threads=1, n_threads_batch=1, verbose=False, **options
    )


def last_logits(model, count):
    model.eval(REFERENCE["smollm_tokens"])
    return np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(model.ctx, -1), (count,)).copy()


def edit(path, change):
    settings = json.loads(path.read_bytes())
    change(settings)
    path.write_text(json.dumps(settings))


@pytest.fixture
def checkpoint(tmp_path, assets):
    return write_checkpoint(tmp_path / "tiny", assets)


def test_smollm_cuts_text_and_answers_as_the_original_does(assets, tmp_path):
    model = converted(assets / "hub" / SMOLLM, tmp_path)
    assert model.tokenize(" ".join(REFERENCE["texts"]).encode()) == REFERENCE["smollm_tokens"]
    assert np.corrcoef(last_logits(model, 64), REFERENCE["smollm_logits"])[0, 1] > 0.995
    question = [{"role": "user", "content": "What is the capital of France?"}]
    answer = model.create_chat_completion(question, max_tokens=10, temperature=0)
    assert "Paris" in answer["choices"][0]["message"]["content"]


@pytest.mark.parametrize("variant", VARIANTS)
def test_position_scaling_and_head_shapes_give_the_original_logits(variant, assets, tmp_path):
    model = converted(write_checkpoint(tmp_path / "tiny", assets, **VARIANTS[variant]), tmp_path)
    # Q8_0's rounding stays well below this, and taking one variant for another far above it.
    assert np.abs(last_logits(model, 32) - REFERENCE["variant_logits"][variant]).mean() < 0.1


def test_embeddings_match_the_original(assets, tmp_path):
    model = converted(assets / "hub/sentence-transformers/all-MiniLM-L6-v2", tmp_path, embedding=True)
    for text, expected in zip(REFERENCE["texts"], REFERENCE["embeddings"], strict=True):
        assert np.dot(model.embed(text, normalize=True), expected) > 0.999
    assert read_header(tmp_path / "out.gguf").kind == "embedding"


def test_rerank_scores_match_the_original(assets, tmp_path):
    model = converted(assets / "hub/cross-encoder/ms-marco-MiniLM-L6-v2", tmp_path, embedding=True)
    offset, scores = int(model.metadata[SECOND_SEGMENT]), []
    for document in REFERENCE["documents"]:
        second = [token + offset for token in model.tokenize(document.encode())[1:]]
        pair = model.tokenize(REFERENCE["query"].encode()) + second
        tokens = (ctypes.c_int32 * len(pair))(*pair)
        assert llama_cpp.llama_decode(model.ctx, llama_cpp.llama_batch_get_one(tokens, len(pair))) == 0
        scores.append(llama_cpp.llama_get_embeddings_seq(model.ctx, 0)[0])
    assert scores == pytest.approx(REFERENCE["scores"], abs=0.05)
    assert read_header(tmp_path / "out.gguf").kind == "rerank"


def test_a_sentencepiece_tokenizer_cuts_text_as_llama_2_does(assets, checkpoint, tmp_path):
    original = assets / "llama.cpp/ggml-vocab-llama-spm.gguf"
    pieces = GGUFReader(original).fields["tokenizer.ggml.tokens"].contents()
    vocab = {piece: index for index, piece in enumerate(pieces)}
    splits = [(piece[:cut], piece[cut:]) for piece in pieces[259:] for cut in range(1, len(piece))]
    tokenizer = {
        "model": {
            "type": "BPE",
            "byte_fallback": True,
            "vocab": vocab,
            "merges": [s for s in splits if s[0] in vocab and s[1] in vocab],
        },
        "added_tokens": [{"id": index, "content": pieces[index], "special": True} for index in range(3)],
        "normalizer": {"type": "Sequence", "normalizers": [{"type": "Prepend"}, {"type": "Replace"}]},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}],
        },
    }
    (checkpoint / "tokenizer.json").write_text(json.dumps(tokenizer))
    (checkpoint / "tokenizer_config.json").write_text('{"eos_token": {"content": "</s>"}}')
    text = f"{' '.join(REFERENCE['texts'][:2])} 거북이👍".encode()
    expected = llama_cpp.Llama(str(original), vocab_only=True, verbose=False).tokenize(text)
    assert converted(checkpoint, tmp_path).tokenize(text) == expected


def test_the_template_file_and_every_stop_token_are_carried_over(checkpoint, tmp_path):
    (checkpoint / "chat_template.jinja").write_bytes(codecs.BOM_UTF8 + "{{ 'é' }}".encode())
    (checkpoint / "generation_config.json").write_text('{"eos_token_id": [2, 700]}')
    model = converted(checkpoint, tmp_path)
    vocab = llama_cpp.llama_model_get_vocab(model.model)
    assert model.metadata["tokenizer.chat_template"] == "{{ 'é' }}"
    assert [llama_cpp.llama_vocab_is_eog(vocab, token) for token in (2, 700, 701)] == [True, True, False]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "gpt2"}, "architecture is gpt2"),
        ({"rope_scaling": {"rope_type": "yarn", "factor": 4}}, "yarn"),
        ({"rope_scaling": {"type": "dynamic", "factor": 2}}, "dynamic"),
        ({"partial_rotary_factor": 0.5}, "positions"),
        ({"hidden_act": "gelu"}, "gelu"),
        ({"quantization_config": {"quant_method": "awq"}}, "already quantised"),
        ({"auto_map": {"AutoModel": "own.Model"}}, "own program code"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "does not write text"),
        ({"attention_bias": True}, "q_proj.bias"),
    ],
)
def test_what_would_run_differently_is_refused(change, cause, assets, tmp_path):
    with pytest.raises(Unsupported, match=cause):
        convert(write_checkpoint(tmp_path / "tiny", assets, **change), tmp_path / "out.gguf")
    assert not list(tmp_path.glob("out*"))


def test_unknown_rules_for_cutting_text_are_refused(checkpoint, tmp_path):
    edit(
        checkpoint / "tokenizer.json",
        lambda t: t["pre_tokenizer"]["pretokenizers"][0].update(type="Punctuation"),
    )
    with pytest.raises(Unsupported, match="tokenizer"):
        convert(checkpoint, tmp_path / "out.gguf")


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_file_that_is_cut_short_is_named(file, checkpoint, tmp_path):
    (checkpoint / file).write_bytes((checkpoint / file).read_bytes()[:-20])
    with pytest.raises(DamagedModel, match=file):
        convert(checkpoint, tmp_path / "out.gguf")


def test_an_interrupted_conversion_leaves_nothing(checkpoint, tmp_path):
    def stop(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        convert(checkpoint, tmp_path / "out.gguf", stop)
    assert not list(tmp_path.glob("out*"))


def test_no_tensor_is_held_whole(assets, tmp_path):
    def watch(done, total):
        if not tracemalloc.is_tracing():
            tracemalloc.start()

    convert(assets / "hub/sentence-transformers/all-MiniLM-L6-v2", tmp_path / "out.gguf", watch)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6  # Its embeddings alone take 47 MB.
