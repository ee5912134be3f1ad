"""Writes small Llama checkpoints with seeded weights and SmolLM2's tokenizer."""

import json
import shutil

import numpy as np

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
LLAMA3 = {
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
VARIANTS = {
    "plain": {},
    "untied, with wide heads": {"tie_word_embeddings": False, "head_dim": 32},
    "linear scaling": {"rope_scaling": {"type": "linear", "factor": 4.0}},
    "Llama 3.1 scaling": {"rope_scaling": {"rope_type": "llama3", **LLAMA3}},
    "transformers 5 layout": {"rope_parameters": {"rope_type": "llama3", "rope_theta": 500.0, **LLAMA3}},
}


def write_checkpoint(folder, assets, **changes):
    folder.mkdir(parents=True)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(assets / "hub" / SMOLLM / name, folder)
    config = {
        "model_type": "llama",
        "architectures": ["LlamaForCausalLM"],
        "hidden_act": "silu",
        "vocab_size": 49152,
        "hidden_size": 64,
        "intermediate_size": 80,  # Not a multiple of Q8_0's blocks.
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 256,
        "tie_word_embeddings": True,
    } | changes
    (folder / "config.json").write_text(json.dumps(config))
    head = config.get("head_dim", 16)
    shapes = {"model.embed_tokens": (49152, 64), "model.norm": (64,)}
    if not config["tie_word_embeddings"]:
        shapes["lm_head"] = (49152, 64)
    layer = {
        "input_layernorm": (64,),
        "post_attention_layernorm": (64,),
        "self_attn.q_proj": (4 * head, 64),
        "self_attn.k_proj": (2 * head, 64),
        "self_attn.v_proj": (2 * head, 64),
        "self_attn.o_proj": (64, 4 * head),
        "mlp.gate_proj": (80, 64),
        "mlp.up_proj": (80, 64),
        "mlp.down_proj": (64, 80),
    }
    shapes |= {f"model.layers.{n}.{name}": shape for n in range(2) for name, shape in layer.items()}
    random = np.random.RandomState(0)  # The one generator whose numbers numpy promises never to change.
    tensors = {
        f"{name}.weight": random.normal(len(shape) == 1, 0.15, shape) for name, shape in shapes.items()
    }
    if config.get("attention_bias"):
        tensors["model.layers.0.self_attn.q_proj.bias"] = np.ones(64)
    index, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in tensors.items():
        start, data = len(data), data + values.astype("<f2").tobytes()
        index[name] = {"dtype": "F16", "shape": values.shape, "data_offsets": [start, len(data)]}
    header = json.dumps(index).encode()
    (folder / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + data)
    return folder
