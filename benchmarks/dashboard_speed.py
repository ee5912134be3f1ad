"""Times the dashboard of a real instance in a browser, with 3,000 messages in its store.

    python -m benchmarks.dashboard_speed

The model is an attached server that writes at a fixed pace, so that the times are the dashboard's own.
"""

import asyncio
import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median, quantiles

import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks.app_routes import COMMAND, fill
from engine.client.sdk import Client
from engine.core.paths import Home
from engine.store.database import Database

TOKENS_PER_SECOND = 100
# Playwright polls ever more slowly, so the page times itself: from the last press to the frame with the text.
TIMED = """async ([selector, text]) => {
  while (![...document.querySelectorAll(selector)].some((e) => e.textContent.includes(text)))
    await new Promise(requestAnimationFrame);
  return performance.now() - window.pressed;
}"""
WATCH = """
for (const name of ["click", "keydown"]) addEventListener(name, (e) => (window.pressed = e.timeStamp), true);
window.seen = {};
const look = () => {
  const text = document.querySelector('[class*="st-key-writing-"]')?.textContent ?? "";
  for (const [, stamp] of text.slice(-2000).matchAll(/t(\\d{13})/g))
    window.seen[stamp] ??= Date.now() - stamp;
  requestAnimationFrame(look);
};
window.look = look;
"""


class PacedModel(BaseHTTPRequestHandler):
    """Answers "N" with N tokens, in paragraphs of 60. Every tenth token is the time it was sent."""

    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        self._begin("application/json")
        self.wfile.write(json.dumps({"data": [{"id": "paced", "max_model_len": 10**6}]}).encode())

    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]["content"]
        self._begin("text/event-stream")
        with suppress(ConnectionError):
            for number in range(1, int(asked.split()[0]) + 1):
                word = " word" if number % 10 else f" t{time.time() * 1000:.0f}"
                self._send({"delta": {"content": word + ("" if number % 60 else "\n\n")}})
                time.sleep(1 / TOKENS_PER_SECOND)
            self._send({"delta": {}, "finish_reason": "stop"})
            self.wfile.write(b"data: [DONE]\n\n")

    def _begin(self, kind: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()

    def _send(self, choice: dict[str, object]) -> None:
        self.wfile.write(f"data: {json.dumps({'choices': [{'index': 0, **choice}]})}\n\n".encode())


def until(page: Page, selector: str, text: str = "") -> float:
    milliseconds = float(page.evaluate(TIMED, [selector, text]))
    page.wait_for_timeout(300)
    return milliseconds


def say(page: Page, text: str) -> float:
    """Send a message, wait for its whole answer, and return how soon the message showed."""
    page.get_by_placeholder("Ask anything").fill(text)
    page.keyboard.press("Enter")
    shown = until(page, '[class*="st-key-bubble-"]', text)
    page.locator('[class*="st-key-writing-"]').wait_for(state="detached")
    return shown


def measure(page: Page, process: psutil.Process, received: list[int]) -> None:
    def visit(place: str, selector: str, text: str = "") -> float:
        page.get_by_test_id("stSidebar").get_by_role("link", name=place).click()
        return until(page, selector, text)

    places = {
        "Mesh": (".js-plotly-plot", "This computer"),
        "Models": (".st-key-page-models", "Advanced"),
        "Chat": (".st-key-transcript > :last-child [class*=st-key-icon-refresh]", ""),
    }
    # The chat that is open has 2,000 messages.
    rounds = [{place: visit(place, *sign) for place, sign in places.items()} for _ in range(4)]
    for place in places:
        later = median(each[place] for each in rounds[1:])
        print(f"Change to {place}: {later:.0f} ms ({rounds[0][place]:.0f} ms the first time)")

    start = sum(process.cpu_times()[:2])
    page.wait_for_timeout(5000)
    print(f"Idle CPU with the long chat open: {(sum(process.cpu_times()[:2]) - start) / 5:.1%}")
    print(f"Enter to message shown, long chat: {median(say(page, f'5 long {n}') for n in range(3)):.0f} ms")

    page.get_by_text("New chat").click()
    until(page, "h1", "What can I help with?")
    print(f"Enter to message shown, new chat: {median(say(page, f'5 new {n}') for n in range(3)):.0f} ms")
    page.evaluate("window.look()")
    for tokens in (300, 1200):
        received.clear()
        say(page, f"{tokens} tokens")
        print(f"Sent for an answer of {tokens} tokens: {sum(received) / 1000:.0f} kB")
    delays = list(page.evaluate("window.seen").values())
    print(f"Token to screen: {median(delays):.0f} ms, 95% within {quantiles(delays, n=20)[-1]:.0f} ms")


def main() -> None:
    model = ThreadingHTTPServer(("127.0.0.1", 0), PacedModel)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        with closing(Database(home.database)) as database:
            asyncio.run(database.run(fill, home, 3000))
        run(home, f"http://127.0.0.1:{model.server_port}/v1")


def run(home: Home, model_url: str) -> None:
    environment = {**os.environ, "MESH_CONSOLE_HOME": str(home.root), "MESH_CONSOLE_OTHER_APPS": "false"}
    serve = [*COMMAND, "serve", "--port", "0", "--api-port", "0", "--attach", model_url]
    with sync_playwright() as playwright:
        executable = os.environ.get("TEST_BROWSER") or shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=executable).new_page()
        page.add_init_script(WATCH)
        received: list[int] = []
        page.on("websocket", lambda ws: ws.on("framereceived", lambda frame: received.append(len(frame))))
        start = time.perf_counter()
        with subprocess.Popen(serve, env=environment, stdout=subprocess.PIPE) as process:
            try:
                assert process.stdout and process.stdout.readline()
                print(f"Command to listening: {time.perf_counter() - start:.2f} s")
                client = Client.local(home)
                page.goto(client.sign_in_link(), wait_until="commit")
                page.wait_for_function("() => document.querySelector('[class*=st-key-bubble-]')")
                print(f"Command to first page, empty browser cache: {time.perf_counter() - start:.2f} s")
                for number, chat in enumerate(reversed(client.chats())):
                    client.rename(chat.id, f"Chat number {number}")
                page.wait_for_timeout(1500)
                measure(page, psutil.Process(process.pid), received)
            finally:
                process.terminate()


if __name__ == "__main__":
    main()
