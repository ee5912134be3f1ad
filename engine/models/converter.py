"""Runs a conversion in a process of its own, which keeps its memory and its work out of the engine's."""

import asyncio
import json
import logging
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from engine.core.errors import ConsoleError, Unavailable
from engine.models.meter import Meter
from engine.models.threads import to_the_end

log = logging.getLogger(__name__)


async def run(meter: Meter, source: Path, target: Path | None = None) -> None:
    """Without a `target` it only checks whether `source`'s settings can be converted."""
    loop = asyncio.get_running_loop()
    paths = [path.absolute() for path in (source, target) if path]
    with tempfile.TemporaryFile() as trace:
        child = subprocess.Popen(
            [sys.executable, "-m", "engine.models.convert", *paths],
            cwd=Path(__file__).parents[2],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=trace,
        )

        def follow() -> None:
            with child:
                for line in child.stdout or ():
                    match json.loads(line):
                        case ["progress", done, total]:
                            loop.call_soon_threadsafe(meter.show, "converting", done, total)
                        case ["refused", code, message]:
                            raise ConsoleError.from_code(code, message)
                        case ["errno", number]:
                            raise OSError(number, os.strerror(number))

        await to_the_end(follow, stop=child.kill)
        if child.returncode:
            trace.seek(0)
            log.error("The converter failed: %s", trace.read().decode(errors="replace"))
            raise Unavailable("The conversion stopped unexpectedly, so try again or choose a GGUF version.")
