"""Maps a BERT embedding model or cross-encoder to llama.cpp's layout."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from gguf import GGMLQuantizationType, GGUFWriter, LlamaFileType, PoolingType
from pydantic import Field, PositiveFloat

from engine.core.frozen import Frozen
from engine.models.convert.checkpoint import Checkpoint, Rows, Tensor, cannot_convert
from engine.models.convert.config import Config
from engine.models.convert.tokenizer import Tokenizer

ARCHITECTURE = "bert"
PRECISION = GGMLQuantizationType.F16
SECOND_SEGMENT = "tokenizer.mesh_console.second_segment_offset"
"""llama.cpp treats every token as part of the first text of a pair, which skews a cross-encoder's scores.
So the embeddings are written twice, the second time shifted to the second text's type. Adding this
number to the ids of the document and of its closing separator selects those rows."""

_POOLING = {"mean": PoolingType.MEAN, "mean_tokens": PoolingType.MEAN}
_POOLING |= {"cls": PoolingType.CLS, "cls_token": PoolingType.CLS}


class _Config(Config):
    layer_norm_eps: PositiveFloat = 1e-12
    type_vocab_size: int = Field(2, gt=0, le=16)
    position_embedding_type: str = "absolute"
    is_decoder: bool = False
    id2label: dict[str, str] = Field(default_factory=dict)

    @property
    def ranks(self) -> bool:
        return "BertForSequenceClassification" in self.architectures

    @property
    def pairs(self) -> bool:
        return self.ranks and self.type_vocab_size > 1


class _Module(Frozen):
    type: str


def describe(checkpoint: Checkpoint, writer: GGUFWriter) -> None:
    config = checkpoint.read("config.json", _Config)
    if config.hidden_act != "gelu" or config.position_embedding_type != "absolute" or config.is_decoder:
        raise cannot_convert("it is an unusual variant of BERT")
    if config.ranks and len(config.id2label) != 1:
        raise cannot_convert("it sorts texts into classes instead of scoring them")
    config.write_sizes(writer, config.max_position_embeddings)
    writer.add_file_type(LlamaFileType.MOSTLY_F16)
    writer.add_layer_norm_eps(config.layer_norm_eps)
    writer.add_causal_attention(False)
    writer.add_token_type_count(config.type_vocab_size)
    writer.add_pooling_type(PoolingType.RANK if config.ranks else _pooling(checkpoint))
    spare = config.vocab_size if config.pairs else 0
    Tokenizer(checkpoint, config.vocab_size).write_wordpiece(writer, spare)
    if config.pairs:
        writer.add_uint32(SECOND_SEGMENT, config.vocab_size)


def _pooling(checkpoint: Checkpoint) -> PoolingType:
    for module in checkpoint.read("modules.json", list[_Module]):
        if (kind := module.type.rpartition(".")[2]) not in ("Transformer", "Pooling", "Normalize"):
            raise cannot_convert(f"it has an extra {kind} stage")
    settings = checkpoint.read("1_Pooling/config.json", dict[str, str | bool | int])
    modes = [key.removeprefix("pooling_mode_") for key, on in settings.items() if "_mode_" in key and on]
    mode = str(settings.get("pooling_mode", " and ".join(modes)))
    if mode not in _POOLING:
        raise cannot_convert(f"it pools by {mode or 'no known rule'}")
    return _POOLING[mode]


def tensors(checkpoint: Checkpoint) -> Iterator[Tensor]:
    config = checkpoint.read("config.json", _Config)
    weights = checkpoint.weights()
    width, inner = config.hidden_size, config.intermediate_size
    root = "bert." if "bert.embeddings.word_embeddings.weight" in weights else ""

    def table(source: str, name: str, rows: int) -> Tensor:
        return weights.take(f"{root}embeddings.{source}_embeddings.weight", f"{name}.weight", rows, width)

    def with_bias(source: str, name: str, *shape: int) -> Iterator[Tensor]:
        yield weights.take(f"{source}.weight", f"{name}.weight", *shape)
        yield weights.take(f"{source}.bias", f"{name}.bias", shape[0])

    words = table("word", "token_embd", config.vocab_size)
    types = table("token_type", "token_types", config.type_vocab_size)
    yield _for_both_segments(words, types) if config.pairs else words
    yield replace(types, exact=True)
    yield replace(table("position", "position_embd", config.max_position_embeddings), exact=True)
    yield from with_bias(f"{root}embeddings.LayerNorm", "token_embd_norm", width)
    for layer in range(config.num_hidden_layers):
        for source, name, shape in (
            ("attention.self.query", "attn_q", (width, width)),
            ("attention.self.key", "attn_k", (width, width)),
            ("attention.self.value", "attn_v", (width, width)),
            ("attention.output.dense", "attn_output", (width, width)),
            ("attention.output.LayerNorm", "attn_output_norm", (width,)),
            ("intermediate.dense", "ffn_up", (inner, width)),
            ("output.dense", "ffn_down", (width, inner)),
            ("output.LayerNorm", "layer_output_norm", (width,)),
        ):
            yield from with_bias(f"{root}encoder.layer.{layer}.{source}", f"blk.{layer}.{name}", *shape)
    if config.ranks:
        yield from with_bias(f"{root}pooler.dense", "cls", width, width)
        yield from with_bias("classifier", "cls.output", 1, width)
    weights.finish("position_ids", "pooler.", "cls.predictions", "cls.seq_relationship")


def _for_both_segments(words: Tensor, types: Tensor) -> Tensor:
    def rows() -> Iterator[Rows]:
        first, second, *_ = np.concatenate(list(types.rows()))
        yield from words.rows()
        yield from (piece + (second - first) for piece in words.rows())

    return Tensor(words.name, (2 * words.shape[0], words.shape[1]), rows)
