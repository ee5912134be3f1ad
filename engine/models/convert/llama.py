"""Maps a Llama checkpoint's settings and weights to llama.cpp's."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from gguf import GGMLQuantizationType, GGUFWriter, LlamaFileType, RopeScalingType
from pydantic import AliasChoices, Field, PositiveFloat, PositiveInt

from engine.core.frozen import Frozen
from engine.models.convert.checkpoint import Checkpoint, Rows, Tensor, cannot_convert, damaged
from engine.models.convert.config import Config
from engine.models.convert.tokenizer import Tokenizer

ARCHITECTURE = "llama"
PRECISION = GGMLQuantizationType.Q8_0


class _Rope(Frozen):
    kind: str = Field("default", validation_alias=AliasChoices("rope_type", "type"))
    rope_theta: PositiveFloat | None = None
    partial_rotary_factor: float = 1
    factor: PositiveFloat = 1
    low_freq_factor: PositiveFloat = 1
    high_freq_factor: PositiveFloat = 4
    original_max_position_embeddings: PositiveInt = 8192


class _Config(Config):
    num_key_value_heads: int | None = Field(None, gt=0, le=1 << 12)
    head_dim: int | None = Field(None, gt=0, le=1 << 12, multiple_of=2)
    rms_norm_eps: PositiveFloat = 1e-6
    tie_word_embeddings: bool = False
    sliding_window: PositiveInt | None = None
    partial_rotary_factor: float = 1
    rope_interleaved: bool = False
    rope_theta: PositiveFloat = 10000
    rope_scaling: _Rope | None = None
    rope_parameters: _Rope | None = None
    eos_token_id: int | list[int] | None = None

    @property
    def rope(self) -> _Rope:
        """transformers 5 moved the scaling and the base into `rope_parameters`."""
        return self.rope_parameters or self.rope_scaling or _Rope()

    @property
    def rope_base(self) -> float:
        return self.rope.rope_theta or self.rope_theta

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    @property
    def kv_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads


class _Token(Frozen):
    content: str


class _Template(Frozen):
    name: str
    template: str


class _Chat(Frozen):
    bos_token: str | _Token | None = None
    eos_token: str | _Token | None = None
    chat_template: str | list[_Template] | None = None


class _Generation(Frozen):
    eos_token_id: int | list[int] | None = None


def describe(checkpoint: Checkpoint, writer: GGUFWriter) -> None:
    config = checkpoint.read("config.json", _Config)
    rope = config.rope
    if not all(name.endswith("ForCausalLM") for name in config.architectures):
        raise cannot_convert(f"it is a {config.architectures[0]}, which does not write text")
    if config.hidden_act != "silu":
        raise cannot_convert(f"it uses the {config.hidden_act} activation")
    if rope.kind not in ("default", "linear", "llama3"):
        raise cannot_convert(f"it uses {rope.kind} position scaling")
    if config.rope_interleaved or (config.partial_rotary_factor, rope.partial_rotary_factor) != (1, 1):
        raise cannot_convert("it encodes positions in an unusual way")
    # llama.cpp's Llama has no sliding window, and is exact for as long as the window holds everything.
    context = config.max_position_embeddings
    config.write_sizes(writer, min(context, config.sliding_window or context))
    writer.add_file_type(LlamaFileType.MOSTLY_Q8_0)
    writer.add_vocab_size(config.vocab_size)
    writer.add_head_count_kv(config.kv_heads)
    writer.add_key_length(config.head_size)
    writer.add_value_length(config.head_size)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_dimension_count(config.head_size)
    writer.add_rope_freq_base(config.rope_base)
    if rope.kind == "linear":
        writer.add_rope_scaling_type(RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(rope.factor)
    _describe_chat(checkpoint, config, writer)


def _describe_chat(checkpoint: Checkpoint, config: _Config, writer: GGUFWriter) -> None:
    tokenizer = Tokenizer(checkpoint, config.vocab_size)
    tokenizer.write_bpe(writer)
    chat = checkpoint.read("tokenizer_config.json", _Chat)
    bos, eos = (
        tokenizer.ids.get(token.content if isinstance(token, _Token) else token or "")
        for token in (chat.bos_token, chat.eos_token)
    )
    stops = config.eos_token_id
    if checkpoint.has("generation_config.json"):
        stops = checkpoint.read("generation_config.json", _Generation).eos_token_id or stops
    named = dict.fromkeys([eos, *(stops if isinstance(stops, list) else [stops])])
    ends = [token for token in named if token is not None and 0 <= token < config.vocab_size]
    if not ends:
        raise damaged("tokenizer_config.json", "names no token that ends an answer")
    # GGUF has room for three. llama.cpp knows the usual others by their text.
    slots = writer.add_eos_token_id, writer.add_eot_token_id, writer.add_eom_token_id
    for add, token in zip(slots, ends, strict=False):
        add(token)
    first, _ = tokenizer.frame
    writer.add_add_bos_token(first is not None)
    writer.add_bos_token_id(next(token for token in (first, bos, ends[0]) if token is not None))

    if checkpoint.has("chat_template.jinja"):
        writer.add_chat_template(
            (checkpoint.folder / "chat_template.jinja").read_text("utf-8-sig", "replace")
        )
    elif isinstance(chat.chat_template, list):
        writer.add_chat_template([template.model_dump() for template in chat.chat_template])
    elif chat.chat_template:
        writer.add_chat_template(chat.chat_template)


def tensors(checkpoint: Checkpoint) -> Iterator[Tensor]:
    config = checkpoint.read("config.json", _Config)
    weights = checkpoint.weights()
    width, inner, head = config.hidden_size, config.intermediate_size, config.head_size
    queries, keys = config.num_attention_heads * head, config.kv_heads * head
    if config.rope.kind == "llama3":
        yield Tensor("rope_freqs.weight", (head // 2,), lambda: iter([_llama3_factors(config)]))
    yield weights.take("model.embed_tokens.weight", "token_embd.weight", config.vocab_size, width)
    for layer in range(config.num_hidden_layers):
        for source, name, shape in (
            ("input_layernorm", "attn_norm", (width,)),
            ("self_attn.q_proj", "attn_q", (queries, width)),
            ("self_attn.k_proj", "attn_k", (keys, width)),
            ("self_attn.v_proj", "attn_v", (keys, width)),
            ("self_attn.o_proj", "attn_output", (width, queries)),
            ("post_attention_layernorm", "ffn_norm", (width,)),
            ("mlp.gate_proj", "ffn_gate", (inner, width)),
            ("mlp.up_proj", "ffn_up", (inner, width)),
            ("mlp.down_proj", "ffn_down", (width, inner)),
        ):
            names = f"model.layers.{layer}.{source}.weight", f"blk.{layer}.{name}.weight"
            if name in ("attn_q", "attn_k"):
                yield _interleaved(weights.take(*names, *shape, group=head), head)
            else:
                yield weights.take(*names, *shape)
    yield weights.take("model.norm.weight", "output_norm.weight", width)
    if not config.tie_word_embeddings:
        yield weights.take("lm_head.weight", "output.weight", config.vocab_size, width)
    weights.finish("rotary_emb.inv_freq", "lm_head.weight")


def _interleaved(tensor: Tensor, head: int) -> Tensor:
    """transformers rotates a head's first half against its second, and llama.cpp neighbouring rows."""

    def rows() -> Iterator[Rows]:
        for piece in tensor.rows():
            yield piece.reshape(-1, 2, head // 2, piece.shape[1]).swapaxes(1, 2).reshape(piece.shape)

    return replace(tensor, rows=rows)


def _llama3_factors(config: _Config) -> Rows:
    """Llama 3.1 slows the long waves by `factor`, keeps the short ones and blends those between."""
    rope, head = config.rope, config.head_size
    wavelengths = 2 * np.pi * config.rope_base ** (np.arange(0, head, 2) / head)
    turns = rope.original_max_position_embeddings / wavelengths
    kept = np.interp(turns, [rope.low_freq_factor, rope.high_freq_factor], [0, 1])
    return np.asarray(1 / ((1 - kept) / rope.factor + kept), np.float32)
