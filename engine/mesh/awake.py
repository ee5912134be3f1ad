"""Keeps the computer from falling asleep while it answers. Closing the lid still puts it to sleep."""

import ctypes
import subprocess
import sys
from contextlib import suppress

# Each holds its lock for as long as `cat` runs, and `cat` ends with its pipe, even if this process is killed.
_MACOS = ("caffeinate", "-i", "cat")
_LINUX = ("systemd-inhibit", "--what=idle", "--who=Mesh Console", "--why=Answering a member", "cat")
_CONTINUOUS, _SYSTEM_REQUIRED = 0x80000000, 0x1


class Awake:
    """Use it from one thread, because Windows keeps the request per thread."""

    def __init__(self) -> None:
        self._held = False
        self._holder: subprocess.Popen[bytes] | None = None

    def hold(self, wanted: bool) -> None:
        if wanted == self._held:
            return
        self._held = wanted
        if sys.platform == "win32":
            ctypes.windll.kernel32.SetThreadExecutionState(
                ctypes.c_uint(_CONTINUOUS | _SYSTEM_REQUIRED * wanted)
            )
        elif wanted:
            # A Linux without systemd has no common way to ask.
            with suppress(OSError):
                self._holder = subprocess.Popen(
                    _MACOS if sys.platform == "darwin" else _LINUX,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
        elif self._holder:
            self._holder.terminate()
            self._holder.communicate()
            self._holder = None
