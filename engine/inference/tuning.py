"""Chooses a worker's sizes from the hardware and the model, so that nobody has flags to set."""

from pathlib import Path

from engine.inference.wire import Load
from engine.models import fit
from engine.models.hardware import Hardware
from engine.models.header import Header

_SEQUENCES = 64
_GPU_BATCH = 2048
_LONGEST_INPUT = 8192
_SHARE_OF_SPARE_MEMORY = 0.25


def tune(
    name: str,
    path: Path,
    header: Header,
    hardware: Hardware,
    *,
    projector: Path | None = None,
    cache_dir: Path | None = None,
    pool: int | None = None,
    threads: int | None = None,
) -> Load:
    projector_bytes = projector.stat().st_size if projector else 0
    pool = pool or fit.choose_context(header, hardware.model_bytes, projector_bytes)
    context = min(pool, header.context or pool)
    if header.kind != "chat":
        pool = context = min(context, _LONGEST_INPUT)
    needed = fit.memory_needed(header, pool, projector_bytes)
    spare = max(0, hardware.model_bytes - needed)
    gpu_layers = 0
    if hardware.accelerators:
        gpu_layers = -1 if spare else header.layers * hardware.model_bytes // needed
    sequences = _SEQUENCES
    if header.state_bytes_per_sequence:
        more = int(_SHARE_OF_SPARE_MEMORY * spare / header.state_bytes_per_sequence)
        sequences = min(_SEQUENCES // 2, fit.RECURRENT_STATES + more)
    roomy_gpu = gpu_layers == -1 and spare > needed // 4
    spare_ram = spare if not gpu_layers or hardware.accelerators[0].shared else hardware.available_bytes
    return Load(
        name=name,
        path=path,
        kind=header.kind,
        parameters=header.parameters,
        context=context,
        pool=pool,
        sequences=sequences,
        batch=min(pool, _GPU_BATCH if roomy_gpu else fit.BATCH_TOKENS),
        threads=threads or hardware.cores,
        gpu_layers=gpu_layers,
        shelf_bytes=int(_SHARE_OF_SPARE_MEMORY * spare_ram),
        cache_dir=cache_dir,
        projector=projector,
    )
