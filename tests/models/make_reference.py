"""Writes reference.json: what transformers itself computes from the checkpoints that the tests convert.

Run `python -m tests.models.make_reference` in an environment that has torch and transformers.
"""

import json
import tempfile
from pathlib import Path

import torch
import transformers
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

from tests.models.checkpoints import SMOLLM, VARIANTS, write_checkpoint

ASSETS = Path(".venv/assets")
TEXTS = [
    "A cat sleeps on the warm windowsill.",
    "Zoë paid €12.50 at the Café in 東京, didn't she?",
    "def add(a, b):\n    return a + b  # unbelievably straightforward, 1234567",
]
QUERY = "How long should I boil an egg?"
DOCUMENTS = [
    "The train to the coast leaves every half hour.",
    "Boil an egg for six minutes for a soft yolk, or ten for a hard one.",
    "Eggs are laid by hens, and keep for weeks in a fridge.",
]


def rounded(values):
    return [round(value, 4) for value in values.tolist()]


def load(kind, folder):
    return AutoTokenizer.from_pretrained(folder), kind.from_pretrained(folder, dtype=torch.float32)


def language(folder):
    tokenizer, model = load(AutoModelForCausalLM, folder)
    tokens = tokenizer(" ".join(TEXTS), return_tensors="pt").input_ids
    return tokens[0].tolist(), model(tokens).logits[0, -1]


@torch.no_grad()
def reference():
    tokenizer, model = load(AutoModel, ASSETS / "hub/sentence-transformers/all-MiniLM-L6-v2")
    means = [model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(0) for text in TEXTS]
    tokenizer, model = load(
        AutoModelForSequenceClassification, ASSETS / "hub/cross-encoder/ms-marco-MiniLM-L6-v2"
    )
    scores = torch.cat([model(**tokenizer(QUERY, text, return_tensors="pt")).logits[0] for text in DOCUMENTS])
    tokens, logits = language(ASSETS / "hub" / SMOLLM)
    with tempfile.TemporaryDirectory() as scratch:
        variants = {
            name: rounded(language(write_checkpoint(Path(scratch, name), ASSETS, **changes))[1][:32])
            for name, changes in VARIANTS.items()
        }
    versions = f"transformers {transformers.__version__}, torch {torch.__version__}"
    return {
        "made_by": f"make_reference.py, {versions}, float32",
        "texts": TEXTS,
        "embeddings": [rounded(mean / mean.norm()) for mean in means],
        "query": QUERY,
        "documents": DOCUMENTS,
        "scores": rounded(scores),
        "smollm_tokens": tokens,
        "smollm_logits": rounded(logits[:64]),
        "variant_logits": variants,
    }


if __name__ == "__main__":
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in reference().items()]
    Path(__file__).with_name("reference.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
