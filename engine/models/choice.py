"""Picks the files of one model out of a repo or a folder."""

import re
from collections.abc import Collection, Iterable

from engine.core.errors import DamagedModel, UnknownModel
from engine.models.gguf_file import first_part, model_name, part_names

_PREFERRED = ("Q4_K_M", "MXFP4", "MXFP4_MOE", "Q4_K_S", "Q4_0", "IQ4_XS", "Q5_K_M", "Q6_K", "Q8_0")
_PROJECTORS = ("F16", "BF16", "Q8_0")
_QUANT = re.compile(r"(?<![^-._])(?:UD-)?(?:[IT]?Q\d|B?F16|FP?16|F32|(?:MX|NV)FP4)\w*", re.IGNORECASE)
_ADD_ON = re.compile(r"mmproj|imatrix|^(?:mtp|dflash|eagle3|dspark)-", re.IGNORECASE)


def quant_of(file: str) -> str:
    found: list[str] = _QUANT.findall(model_name(file))
    return found[-1].upper() if found else ""


def family(file: str) -> str:
    """What is left of a name that a model's quantisations and its projector have in common."""
    return re.sub(r"mmproj|[\W_]", "", _QUANT.sub("", model_name(file)).casefold())


def models_in(files: Iterable[str]) -> list[str]:
    """The first file of each GGUF model, the best default first."""
    models = {first_part(file) for file in _ggufs(files) if not _ADD_ON.search(model_name(file))}
    return sorted(models, key=lambda file: (_rank(file, _PREFERRED), len(file), file))


def select(files: Iterable[str], selector: str) -> str | None:
    wanted = first_part(selector).casefold()
    for model in models_in(files):
        names = (
            "",
            model,
            model.rpartition("/")[0],
            model.rpartition("/")[2],
            model_name(model),
            quant_of(model),
        )
        if wanted in (name.casefold() for name in names):
            return model
    return None


def choose(files: Collection[str], selector: str, place: str) -> list[str]:
    """Every part of the model that `selector` names."""
    model = select(files, selector)
    if model is None:
        offered = list(dict.fromkeys(quant_of(file) or model_name(file) for file in models_in(files)))
        advice = f"one of {', '.join(offered[:12])}" if offered else "a GGUF version of the model"
        raise UnknownModel(f"{place} has no {selector or 'model that can be used'}, so choose {advice}.")
    parts = part_names(model)
    if missing := [part for part in parts if part not in files]:
        raise DamagedModel(f"{place} lacks the part {missing[0]}, so choose another version of the model.")
    return parts


def projector_for(model: str, files: Iterable[str]) -> str | None:
    """The file that lets `model` see images: one named like it, at half precision if possible."""

    def order(file: str) -> tuple[bool, int, str]:
        return family(file) != family(model), _rank(file, _PROJECTORS), file

    return min(
        (file for file in _ggufs(files) if "mmproj" in model_name(file).lower()), key=order, default=None
    )


def _ggufs(files: Iterable[str]) -> list[str]:
    """macOS leaves a `._` twin of each file on other file systems."""
    return [f for f in files if f.lower().endswith(".gguf") and not model_name(f).startswith(".")]


def _rank(file: str, preferred: tuple[str, ...]) -> int:
    quant = quant_of(file)
    return preferred.index(quant) if quant in preferred else len(preferred)
