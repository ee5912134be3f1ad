"""`python -m engine.models.convert SOURCE [TARGET]` checks or converts, and reports in lines of JSON."""

import json
import sys
import time
from pathlib import Path

from engine.core.errors import ConsoleError
from engine.models.convert import check, convert


def main(source: Path, target: Path | None = None) -> int:
    shown = 0.0

    def say(*message: object) -> None:
        print(json.dumps(message), flush=True)  # Fails, and so ends the work, once the reader is gone.

    def progress(done: int, total: int) -> None:
        nonlocal shown
        if time.monotonic() - shown > 0.1 or done == total:
            shown = time.monotonic()
            say("progress", done, total)

    try:
        if target:
            convert(source, target, progress)
        else:
            check(source)
    except ConsoleError as error:
        say("refused", error.code, str(error))
    except OSError as error:
        say("errno", error.errno)
    else:
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
