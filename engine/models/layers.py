"""Sizes each layer's cache by the rules of llama.cpp's llama-hparams.cpp and llama-kv-cache.cpp."""

from engine.models.gguf_file import Contents

_F16, _F32 = 2, 4
# Every fourth layer of these attends, unless the file says otherwise.
_DELTA_NETS = ("qwen35", "qwen35moe", "qwen3next")
_GEMMA3N_CACHED_LAYERS = 20


class Layers:
    def __init__(self, contents: Contents) -> None:
        self._metadata = contents.metadata
        self.architecture = str(contents.metadata.get("general.architecture", ""))
        # Layers that only draft tokens are stored last, and are not run.
        self.count = max(0, self.number("block_count") - self.number("nextn_predict_layers"))
        self.causal = bool(self.number("attention.causal", default=1))

    def number(self, key: str, layer: int | None = None, default: int = 0) -> int:
        """Many settings are either one number or a list with one for each layer."""
        value = self._metadata.get(f"{self.architecture}.{key}")
        if isinstance(value, tuple):
            value = max(value if layer is None else value[layer : layer + 1], default=None)
        return int(value) if isinstance(value, int) and value >= 0 else default

    def kv_bytes_per_token(self) -> int:
        cached = self.count - self.number("attention.shared_kv_layers")
        if self.architecture == "gemma3n":
            cached = _GEMMA3N_CACHED_LAYERS
        return _F16 * sum(self._kv_values(layer) for layer in range(cached)) if self.causal else 0

    def state_bytes_per_sequence(self) -> int:
        return _F32 * self._state_values() * sum(map(self._has_state, range(self.count)))

    def _kv_values(self, layer: int) -> int:
        heads = self.number("attention.head_count")
        usual = self.number("embedding_length") // heads if heads else 0
        key, value = (self.number(f"attention.{part}_length", default=usual) for part in ("key", "value"))
        if self.number("attention.sliding_window_pattern", layer) == 1:
            key = self.number("attention.key_length_swa", default=key)
            value = self.number("attention.value_length_swa", default=value)
        if self.number("attention.key_length_mla"):
            value = 0  # Latent attention reads its values out of the keys.
        return self._kv_heads(layer) * (key + value)

    def _kv_heads(self, layer: int) -> int:
        if self.architecture in _DELTA_NETS:
            interval = self.number("full_attention_interval") or 4
            if self.number("attention.recurrent_layers", layer, default=(layer + 1) % interval):
                return 0
        return self.number("attention.head_count_kv", layer, self.number("attention.head_count", layer))

    def _has_state(self, layer: int) -> bool:
        if self.architecture.startswith("nemotron_h") and self.number("feed_forward_length", layer):
            return False
        return self.architecture == "falcon-h1" or not self._kv_heads(layer)

    def _state_values(self) -> int:
        width = self.number("embedding_length")
        history = max(0, self.number("ssm.conv_kernel") - 1)
        if head := self.number("wkv.head_size"):
            return (self.number("token_shift_count", default=2) + head) * width
        if cache := self.number("shortconv.l_cache"):
            return (cache - 1) * width
        if head := self.number("kda.head_dim"):
            return (3 * history + head) * head * self.number("attention.head_count")
        inner, state = self.number("ssm.inner_size"), self.number("ssm.state_size")
        return history * (inner + 2 * self.number("ssm.group_count") * state) + state * inner
