"""Prints the bytes a second at which THREADS threads read SIZE bytes of memory.

It is a program of its own so that its buffer never counts towards the engine's memory.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

_SECONDS = 0.12


def measure(size: int, threads: int) -> float:
    with ThreadPoolExecutor(threads) as pool:
        shares = list(pool.map(lambda _: np.ones(size // threads // 4, np.uint32), range(threads)))
        best, end = 0.0, time.perf_counter() + _SECONDS
        while (start := time.perf_counter()) < end:
            list(pool.map(lambda share: share.max(), shares))
            best = max(best, size / (time.perf_counter() - start))
    return best


if __name__ == "__main__":
    print(measure(int(sys.argv[1]), int(sys.argv[2])))
