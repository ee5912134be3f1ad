"""Writes GGUF files that have a true header and weights that mean nothing."""

import numpy as np
from gguf import GGUFWriter

SETTINGS = {"block_count": 2, "embedding_length": 64, "context_length": 2048, "attention.head_count": 4}


def write_gguf(
    path, size=4096, *, architecture="llama", settings=None, keys=None, tensors=None, parts=1, seed=0
):
    """`settings` go under the architecture's name, `keys` as they are. A first part of several is empty."""
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = GGUFWriter(path, architecture, split_max_tensors=int(parts > 1), small_first_shard=parts > 1)
    own = {f"{architecture}.{key}": value for key, value in (SETTINGS | (settings or {})).items()}
    for key, value in (own | (keys or {})).items():
        add = {bool: writer.add_bool, int: writer.add_uint32, str: writer.add_string, list: writer.add_array}
        add[type(value)](key, value)
    count = max(1, parts - 1)
    for name, length in (tensors or {f"blk.{n}.ffn_up.weight": size // count for n in range(count)}).items():
        seed += 1
        writer.add_tensor(name, np.frombuffer(np.random.default_rng(seed).bytes(length), np.float32))
    first = writer.format_shard_names(path)[0]
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return first


def write_projector(path, width=64, size=1024):
    keys = {"general.type": "mmproj", "clip.vision.projection_dim": width}
    return write_gguf(path, size, architecture="clip", keys=keys)
