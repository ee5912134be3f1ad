"""Turns a Llama or BERT safetensors checkpoint into one GGUF file, a few rows at a time."""

import os
from collections.abc import Callable
from pathlib import Path

from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, GGUFWriter, quantize

from engine.models.convert import bert, llama
from engine.models.convert.checkpoint import Checkpoint, Tensor, cannot_convert

_FAMILIES = {"llama": llama, "mistral": llama, "bert": bert}


def check(folder: Path) -> None:
    """Refuse what `convert` would refuse, as far as the settings files alone can tell."""
    _describe(Checkpoint(folder))


def convert(folder: Path, target: Path, progress: Callable[[int, int], None] | None = None) -> None:
    """Write `target`, whole or not at all. `progress` gets bytes done and in all, and may raise to stop."""
    checkpoint = Checkpoint(folder)
    writer = _describe(checkpoint)
    writer.add_name(target.stem)
    family = _FAMILIES[checkpoint.model_type]
    tensors = [(tensor, _precision(tensor, family.PRECISION)) for tensor in family.tensors(checkpoint)]
    total = 0
    for tensor, precision in tensors:
        block, block_bytes = GGML_QUANT_SIZES[precision]
        size = tensor.size // block * block_bytes
        writer.add_tensor_info(tensor.name, tensor.shape, tensor.dtype, size, precision)
        total += size

    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(target.name + ".draft")
    try:
        writer.write_header_to_file(draft)
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        writer.close()
        done = 0
        with draft.open("ab") as out:
            for tensor, precision in tensors:
                writer.write_padding(out, out.tell())
                for rows in tensor.rows():
                    done += out.write(quantize(rows, precision).tobytes())
                    if progress:
                        progress(done, total)
            writer.write_padding(out, out.tell())
            out.flush()
            os.fsync(out.fileno())
        draft.replace(target)
    finally:
        writer.close()
        draft.unlink(missing_ok=True)


def _describe(checkpoint: Checkpoint) -> GGUFWriter:
    family = _FAMILIES.get(checkpoint.model_type)
    if family is None:
        raise cannot_convert(f"its architecture is {checkpoint.model_type}, not Llama or BERT")
    writer = GGUFWriter(None, family.ARCHITECTURE)
    family.describe(checkpoint, writer)
    return writer


def _precision(tensor: Tensor, wanted: GGMLQuantizationType) -> GGMLQuantizationType:
    if tensor.exact or len(tensor.shape) == 1:
        return GGMLQuantizationType.F32
    fits_blocks = tensor.shape[-1] % GGML_QUANT_SIZES[wanted][0] == 0
    return wanted if fits_blocks else GGMLQuantizationType.F16
