"""How fast a model's weights can be read on this computer, which is what limits its speed."""

import subprocess
import sys
import threading
from pathlib import Path

from engine.models.hardware import Hardware

_BUFFER_BYTES = 256 << 20  # Well past any desktop processor's cache.
_MOST_THREADS = 16
_CAUTIOUS_BANDWIDTH = 10e9
_SLOW_CARD_BANDWIDTH = 150e9
_GPU_EFFICIENCY = 0.65

_MOST_MEASURES = 3
_measures: list[float] = []
_measuring = threading.Lock()


def bandwidth(hardware: Hardware) -> float:
    """Bytes a second, of the memory that a model would be loaded into."""
    cards = hardware.accelerators
    if cards and (cards[0].bandwidth or not cards[0].shared):
        # Layers run one after another, so the slowest card sets the pace.
        return _GPU_EFFICIENCY * min(card.bandwidth or _SLOW_CARD_BANDWIDTH for card in cards)
    if hardware.available_bytes > 2 * _BUFFER_BYTES:
        # A measure takes half a second of every core, so only the first is waited for, and few follow it.
        if _measures:
            threading.Thread(target=_measure, args=(hardware.cores, _MOST_MEASURES), daemon=True).start()
        else:
            _measure(hardware.cores, 1)
    # Other work can only slow a measure, so the best so far is the truest.
    return max(_measures, default=0) or _CAUTIOUS_BANDWIDTH


def _measure(cores: int, wanted: int) -> None:
    with _measuring:
        if len(_measures) < wanted:
            program = Path(__file__).with_name("read_speed.py")
            command = [sys.executable, "-P", str(program), str(_BUFFER_BYTES), str(min(cores, _MOST_THREADS))]
            _measures.append(float(subprocess.run(command, capture_output=True).stdout or 0))
