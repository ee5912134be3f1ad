"""Times the hardware scan, the recommendation, and the first listing of 200 models that have a real header.

python -m benchmarks.model_library
"""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from engine.models.diagnose import diagnose
from engine.models.hardware import scan
from engine.models.library import Library
from engine.models.other_apps import OtherApps
from engine.models.shelf import Record

T = TypeVar("T")
MODEL = Path(__file__).parents[1] / ".venv/assets/models/SmolLM2-135M-Instruct.gguf"
COUNT = 200


def timed(name: str, work: Callable[[], T]) -> T:
    began = time.perf_counter()
    result = work()
    print(f"{name:34} {time.perf_counter() - began:.3f} s")
    return result


def place(path: Path) -> None:
    path.parent.mkdir(parents=True)
    path.symlink_to(MODEL)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        os.environ.update(HOME=scratch, USERPROFILE=scratch, HF_HUB_CACHE=scratch, OLLAMA_MODELS=scratch)
        for index in range(COUNT):
            place(root / f"own/{index}/model.gguf")
            sizes = {"model.gguf": MODEL.stat().st_size}
            Record(name=f"m{index}", ref=f"a/m{index}", sizes=sizes).save(root / f"own/{index}")
            place(root / f"models--a--m{index}/snapshots/0/m{index}-Q8_0.gguf")
        timed("hardware scan", scan)
        own = Library(root / "own")
        foreign = Library(root / "empty", others=OtherApps(lambda _: False, root / "verdicts.json"))
        assert len(timed(f"list {COUNT} own models", own.list)) == COUNT
        assert len(timed(f"list {COUNT} in another app's folder", foreign.list)) >= COUNT
        timed("recommendation, with those", lambda: diagnose(foreign))


if __name__ == "__main__":
    main()
