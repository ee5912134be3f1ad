"""Installs what is missing, then runs `mesh-console` with the same arguments."""

import os
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from scripts.environment import BIN, prepare


def main() -> None:
    prepare()
    command = [str(BIN / "mesh-console"), *sys.argv[1:]]
    if sys.platform == "win32":  # There `exec` would hand the prompt back while the app runs.
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
