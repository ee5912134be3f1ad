"""The sizes that Llama and BERT checkpoints both state in config.json."""

from gguf import GGUFWriter
from pydantic import Field

from engine.core.frozen import Frozen


class Config(Frozen):
    vocab_size: int = Field(gt=0, le=1 << 20)
    hidden_size: int = Field(gt=0, le=1 << 20)
    intermediate_size: int = Field(gt=0, le=1 << 20)
    num_hidden_layers: int = Field(gt=0, le=512)
    num_attention_heads: int = Field(gt=0, le=1 << 12)
    max_position_embeddings: int = Field(gt=0, lt=1 << 31)
    architectures: tuple[str, ...] = ()
    hidden_act: str

    def write_sizes(self, writer: GGUFWriter, context: int) -> None:
        writer.add_context_length(context)
        writer.add_embedding_length(self.hidden_size)
        writer.add_feed_forward_length(self.intermediate_size)
        writer.add_block_count(self.num_hidden_layers)
        writer.add_head_count(self.num_attention_heads)
