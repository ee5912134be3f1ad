"""Tiny random models of each kind of attention, with a token for each byte."""

import pytest
from gguf import GGUFWriter, TokenType

from benchmarks.random_models import Shape, write_model

KINDS = {
    "full": Shape("llama", 2, 64, 64, 2, 1),
    "window": Shape("gemma3", 6, 64, 64, 2, 1, window=16),
    "hybrid": Shape("qwen35", 4, 64, 64, 2, 1),
}


@pytest.fixture(scope="session")
def byte_tokenizer(tmp_path_factory):
    path = tmp_path_factory.mktemp("tokenizer") / "bytes.gguf"
    writer = GGUFWriter(path, "llama")
    controls = ["<unk>", "<s>", "</s>", "<|im_start|>", "<|im_end|>"]
    writer.add_tokenizer_model("llama")
    writer.add_token_list([*controls, *(f"<0x{byte:02X}>" for byte in range(256))])
    writer.add_token_types([TokenType.CONTROL] * len(controls) + [TokenType.BYTE] * 256)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory, byte_tokenizer):
    folder = tmp_path_factory.mktemp("tiny")
    return {
        kind: write_model(folder / f"{kind}.gguf", shape, byte_tokenizer) for kind, shape in KINDS.items()
    }


@pytest.fixture(params=KINDS)
def tiny_model(request, tiny_models):
    return tiny_models[request.param]
