"""How fast a model's weights can be read on this computer, which is what limits its speed."""

import subprocess
import sys
from pathlib import Path

from engine.models.hardware import Hardware

_BUFFER_BYTES = 256 << 20  # Well past any desktop processor's cache.
_MOST_THREADS = 16
_CAUTIOUS_BANDWIDTH = 10e9
_SLOW_CARD_BANDWIDTH = 150e9
_GPU_EFFICIENCY = 0.65

_best = 0.0


def bandwidth(hardware: Hardware) -> float:
    """Bytes a second, of the memory that a model would be loaded into."""
    global _best
    cards = hardware.accelerators
    if cards and (cards[0].bandwidth or not cards[0].shared):
        # Layers run one after another, so the slowest card sets the pace.
        return _GPU_EFFICIENCY * min(card.bandwidth or _SLOW_CARD_BANDWIDTH for card in cards)
    if hardware.available_bytes > 2 * _BUFFER_BYTES:
        program = Path(__file__).with_name("read_speed.py")
        threads = min(hardware.cores, _MOST_THREADS)
        run = subprocess.run(
            [sys.executable, "-P", program, str(_BUFFER_BYTES), str(threads)], capture_output=True
        )
        # Other work can only slow a measurement, so the best so far is the truest.
        _best = max(_best, float(run.stdout or 0))
    return _best or _CAUTIOUS_BANDWIDTH
