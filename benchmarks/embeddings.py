"""Times `/v1/embeddings` on all-MiniLM-L6-v2, beside llama-server with each set of flags.

All servers stay up and take turns, so that a slow moment of the machine falls on each alike.
"""

import argparse
import base64
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import httpx
import numpy as np
from numpy.typing import NDArray

from benchmarks.serving.servers import OURS, Server, llama_server
from scripts.assets import ASSETS
from scripts.offline import cut_network

MODEL = ASSETS / "models" / "all-MiniLM-L6-v2.gguf"
FLAGS = {
    "default": "",
    "no-flash": "-fa off",
    "one-slot": "-np 1",
    "8-slots": "-np 8 -c 4096",
    "32-slots": "-np 32 -c 16384",
    "big-batch": "-np 32 -c 16384 -b 2048 -ub 2048",
}


@dataclass(frozen=True)
class Workload:
    words: tuple[int, int]
    texts_a_request: int
    requests: int
    clients: int = 1


WORKLOADS = {
    "short texts, 128 a request": Workload((5, 25), 128, 1),
    "long texts, 8 a request": Workload((200, 340), 8, 1),
    "single queries, one client": Workload((5, 12), 1, 40),
    "single queries, 8 clients": Workload((5, 12), 1, 64, clients=8),
}


class EmbeddingServer(Server):
    def _answers(self, variables: dict[str, str]) -> bool:
        with suppress(httpx.TransportError):
            return httpx.post(f"{self.url}/embeddings", json={"input": "Hi"}, timeout=300).is_success
        return False


def requests_of(workload: Workload, seed: int) -> list[list[str]]:
    words, chance = (Path(__file__).parents[1] / "LICENSE").read_text().split(), random.Random(seed)

    def text() -> str:
        return " ".join(chance.choices(words, k=chance.randint(*workload.words)))

    return [[text() for _ in range(workload.texts_a_request)] for _ in range(workload.requests)]


def embed(http: httpx.Client, server: Server, texts: Sequence[str]) -> NDArray[np.float32]:
    body = {"input": texts, "encoding_format": "base64"}
    data = http.post(f"{server.url}/embeddings", json=body).raise_for_status().json()["data"]
    return np.array([np.frombuffer(base64.b64decode(row["embedding"]), "<f4") for row in data])


def compare(http: httpx.Client, servers: list[Server], workload: Workload, rounds: int) -> str:
    """Round 0 tries every peer, and is not counted. The two fastest go on."""
    rates: dict[str, list[float]] = defaultdict(list)
    for seed in range(rounds + 1):
        requests, vectors = requests_of(workload, seed), {}
        for server in servers:
            with ThreadPoolExecutor(workload.clients) as clients:
                began = time.perf_counter()
                vectors[server.name] = np.vstack([*clients.map(partial(embed, http, server), requests)])
                rates[server.name].append(len(vectors[OURS]) / (time.perf_counter() - began))
            if (vectors[server.name] * vectors[OURS]).sum(axis=1).min() < 0.999:
                raise SystemExit(f"{server.name} gives other vectors than ours.")
        servers = [servers[0], *sorted(servers[1:], key=lambda peer: -rates[peer.name][0])[:2]]
    counted = {server.name: rates[server.name][1:] for server in servers}
    best = max((peer.name for peer in servers[1:]), key=lambda name: median(counted[name]))
    ours, theirs = (
        f"{median(each):.0f} ({min(each):.0f} to {max(each):.0f})" for each in (counted[OURS], counted[best])
    )
    return f"{ours} | {theirs}, {best} | {median(counted[OURS]) / median(counted[best]):.2f}x"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.embeddings", description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    llama_server()
    cut_network()
    with ExitStack() as stack:
        servers: list[Server] = []
        for name, flags in {OURS: "", **FLAGS}.items():
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            servers.append(EmbeddingServer(name, f"--embeddings {flags}", MODEL, folder))
            servers[-1].start()
            stack.callback(servers[-1].stop)
        http = stack.enter_context(httpx.Client(timeout=300, trust_env=False))
        print("| Texts a second | Mesh Console | llama-server | Ratio |")
        for name, workload in WORKLOADS.items():
            print(f"| {name} | {compare(http, servers, workload, rounds)} |", flush=True)


if __name__ == "__main__":
    main()
