"""A Hugging Face look-alike on loopback that serves `root/<owner>/<repo>/`, with faults on demand.

with MockHub(assets / "hub") as hub:
    environment["HF_ENDPOINT"] = hub.url
"""

import functools
import hashlib
import json
import re
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Self
from urllib.parse import parse_qs, unquote, urlsplit

COMMIT = "c0ffee" + "0" * 34
_LARGE = (".gguf", ".safetensors")
_CHUNK = 1 << 18


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    hub: "MockHub"

    def handle_error(self, request: object, client_address: object) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            raise


class MockHub:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.ranges = True
        self.bytes_per_second: float | None = None
        """For each connection."""
        self.gated: dict[str, str] = {}
        """The token that each gated repo wants."""
        self.renamed: dict[str, str] = {}
        """Files to list under a name that no disk would take."""
        self.faults: list[int | str] = []
        """For the next downloads in turn: a status, "drop", "stall", "corrupt" or "portal"."""
        self.requests: list[str] = []
        self.storage_tokens: list[str] = []
        """Tokens that reached the storage host, where none belongs."""
        self.offered = 0
        """The bytes of files that were asked for, and below those that have gone out."""
        self.sent = 0
        self.holding = threading.Event()
        self._budget = float("inf")
        self._flow = threading.Condition()
        self._servers = [_Server(("127.0.0.1", 0), _Handler) for _ in ("site", "storage")]
        self.url, self.storage_url = (f"http://127.0.0.1:{server.server_port}" for server in self._servers)

    def __enter__(self) -> Self:
        for server in self._servers:
            server.hub = self
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def hold_after(self, size: float) -> None:
        """Go silent after `size` more bytes, and set `holding`, until `release`."""
        with self._flow:
            self._budget = self.sent + size
            self.holding.clear()
            self._flow.notify_all()

    def release(self) -> None:
        self.hold_after(float("inf"))

    def admit(self, size: int) -> None:
        with self._flow:
            while self.sent >= self._budget:
                self.holding.set()
                self._flow.wait()
            self.sent += size

    def files(self, repo: str) -> dict[str, Path]:
        folder = self.root / repo
        paths = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*"))}
        return {self.renamed.get(n, n): p for n, p in paths.items() if p.is_file() and not n.startswith(".")}


@functools.cache
def _digest(path: Path, size: int, modified: int) -> str:
    with path.open("rb") as file:
        if path.suffix in _LARGE:
            return hashlib.file_digest(file, "sha256").hexdigest()
        return hashlib.sha1(b"blob %d\0" % size + file.read()).hexdigest()


def _entry(name: str, path: Path) -> dict[str, object]:
    size = path.stat().st_size
    digest = _digest(path, size, path.stat().st_mtime_ns)
    entry = {"type": "file", "path": name, "size": size, "oid": digest[:40]}
    return entry | ({"lfs": {"oid": digest, "size": size, "pointerSize": 134}} if len(digest) == 64 else {})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        hub, url = self.server.hub, urlsplit(self.path)
        path = unquote(url.path)
        hub.requests.append(path)
        if path == "/api/models":
            return self._search(parse_qs(url.query).get("search", [""])[0])
        route = re.fullmatch(
            r"(/api/models|/storage)?/([^/]+/[^/]+)(?:/([^/]+)(?:/([^/]+)(?:/(.+))?)?)?", path
        )
        if not route or not (hub.root / route[2]).is_dir():
            return self._reply(401, {"X-Error-Message": "Invalid username or password."})
        area, repo, action, revision, name = route.groups()
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if area == "/storage":
            hub.storage_tokens += filter(None, [token])
            return self._send(hub.files(repo)[name])
        if revision not in (None, "main", "next", COMMIT):
            return self._reply(404, {"X-Error-Code": "RevisionNotFound"})
        if action in ("resolve", "auth-check") and token != hub.gated.get(repo, token):
            return self._reply(403 if token else 401, {"X-Error-Code": "GatedRepo"})
        if action == "tree":
            return self._json([_entry(*file) for file in hub.files(repo).items()])
        if action == "resolve":
            return self._resolve(hub.files(repo).get(name))
        return self._json({"id": repo, "sha": COMMIT, "gated": "manual" if repo in hub.gated else False})

    do_HEAD = do_GET

    def _search(self, text: str) -> None:
        hub = self.server.hub
        repos = sorted({"/".join(path.relative_to(hub.root).parts[:2]) for path in hub.root.rglob("*.gguf")})
        self._json(
            [{"id": r, "downloads": 7, "gated": r in hub.gated} for r in repos if text.lower() in r.lower()]
        )

    def _resolve(self, path: Path | None) -> None:
        if path is None:
            return self._reply(404, {"X-Error-Code": "EntryNotFound"})
        size = path.stat().st_size
        digest = _digest(path, size, path.stat().st_mtime_ns)
        if path.suffix not in _LARGE:
            return self._send(path, {"X-Repo-Commit": COMMIT, "ETag": f'"{digest}"'})
        location = f"{self.server.hub.storage_url}/storage{self.path}"
        facts = {"X-Repo-Commit": COMMIT, "X-Linked-Etag": f'"{digest}"', "X-Linked-Size": str(size)}
        return self._reply(302, {"Location": location, **facts})

    def _send(self, path: Path, headers: dict[str, str] | None = None) -> None:
        hub, size, fault = self.server.hub, path.stat().st_size, None
        with suppress(IndexError):
            fault = hub.faults.pop(0)
        if isinstance(fault, int):
            return self._reply(fault, {})
        if fault == "portal":
            return self._reply(200, {}, b"<html>Sign in to the hotel's Wi-Fi</html>")
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")) if hub.ranges else None
        start, stop = (int(wanted[1]), min(size, int(wanted[2] or size) + 1)) if wanted else (0, size)
        hub.offered += stop - start
        part = {"Content-Range": f"bytes {start}-{stop - 1}/{size}"} if wanted else {}
        self._reply(206 if wanted else 200, {"Content-Length": str(stop - start), **part, **(headers or {})})
        if fault in ("drop", "stall"):
            stop, self.close_connection = (start + stop) // 2, True
        began = time.monotonic()
        with path.open("rb") as file:
            file.seek(start)
            while self.command == "GET" and (chunk := file.read(min(_CHUNK, stop - file.tell()))):
                hub.admit(len(chunk))
                if hub.bytes_per_second:
                    time.sleep(
                        max(0, began + (file.tell() - start) / hub.bytes_per_second - time.monotonic())
                    )
                self.wfile.write(chunk[::-1] if fault == "corrupt" else chunk)
        if fault == "stall":
            self.rfile.read(1)  # Until the client gives up.
        return None

    def _json(self, value: object) -> None:
        self._reply(200, {"Content-Type": "application/json"}, json.dumps(value).encode())

    def _reply(self, status: int, headers: dict[str, str], body: bytes = b"") -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)
