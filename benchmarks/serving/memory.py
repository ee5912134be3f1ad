"""Memory beyond weights and cache cells, over 2,000 requests: `python -m benchmarks.serving.memory`."""

import asyncio
import tempfile
from pathlib import Path

from benchmarks.serving.__main__ import SMOLLM
from benchmarks.serving.client import Client, opening
from benchmarks.serving.servers import OURS, Server
from engine.models.header import read_header
from scripts.offline import cut_network

_CELLS = 8192


async def measure(server: Server) -> None:
    client = Client(server, 0, lambda text: len(text.split()))
    system = client.prose(200)
    (worker,) = server.process.children()
    model = SMOLLM.stat().st_size + _CELLS * read_header(SMOLLM).kv_bytes_per_token
    for sent in range(8, 2001, 8):
        await asyncio.gather(*(client.ask(opening(system, client.prose(6)), 4) for _ in range(8)))
        if sent % 400 == 0:
            engine, rest = server.process.memory_info().rss, worker.memory_info().rss - model
            print(f"{sent} requests: engine {engine / 1e6:.0f} MB, worker {rest / 1e6:.0f} MB", flush=True)


def main() -> None:
    cut_network()
    with tempfile.TemporaryDirectory() as folder:
        server = Server(OURS, "", SMOLLM, Path(folder), _CELLS)
        server.start()
        try:
            asyncio.run(measure(server))
        finally:
            server.stop()


if __name__ == "__main__":
    main()
