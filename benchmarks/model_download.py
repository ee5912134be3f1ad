"""Times a download from a local hub beside `hf download`, each as a whole process.

python -m benchmarks.model_download [--megabytes 1000] [--throttle MB_PER_SECOND] [--runs 3]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import psutil
from gguf import GGUFWriter

from tests.models.hub import MockHub

REPO = "bench/Model-GGUF"
PULL = "import asyncio, pathlib, sys; from engine.models.library import Library; "
PULL += "asyncio.run(Library(pathlib.Path(sys.argv[2])).pull(sys.argv[1]))"
CLIENTS = {
    "mesh-console": [sys.executable, "-c", PULL, REPO],
    "hf download": [str(Path(sys.executable).with_name("hf")), "download", REPO, "model.gguf", "--local-dir"],
}


def write_sparse_model(path: Path, size: int) -> None:
    path.parent.mkdir(parents=True)
    writer = GGUFWriter(path, "llama")
    writer.add_tensor_info("token_embd.weight", [size // 4], np.dtype(np.float32), size)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    os.truncate(path, size + 4096)


def run(command: list[str], hub: MockHub) -> tuple[float, int]:
    """Seconds and peak resident bytes."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {"HF_ENDPOINT": hub.url, "HF_HOME": folder, "HF_HUB_DISABLE_TELEMETRY": "1"}
        began, peak = time.perf_counter(), 0
        quiet = subprocess.DEVNULL
        process = psutil.Popen([*command, folder], env=os.environ | settings, stdout=quiet, stderr=quiet)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
        seconds = time.perf_counter() - began
        if not any(Path(folder).rglob("model.gguf")):
            sys.exit(f"{command[0]} failed.")
    return seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--throttle", type=float, default=0, help="for each connection")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--client", choices=CLIENTS, help="only this one")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root, MockHub(Path(root)) as hub:
        write_sparse_model(hub.root / REPO / "model.gguf", options.megabytes * 10**6)
        hub.bytes_per_second = options.throttle * 1e6
        httpx.get(f"{hub.url}/api/models/{REPO}/tree/main", timeout=None)  # The hub hashes the file once.
        names = [options.client] if options.client else list(CLIENTS)
        rounds = [[run(CLIENTS[name], hub) for name in names] for _ in range(options.runs)]
        for name, results in zip(names, zip(*rounds, strict=True), strict=True):
            seconds = statistics.median(seconds for seconds, _ in results)
            peak = max(peak for _, peak in results) / 1e6
            print(f"{name:13} {seconds:6.2f} s {options.megabytes / seconds:6.0f} MB/s, peak {peak:.0f} MB")


if __name__ == "__main__":
    main()
