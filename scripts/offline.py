"""Runs a command on Linux with loopback and no other network: `python -m scripts.offline COMMAND...`.

iroh asks the default gateway for a port mapping whatever its options say. Tests and benchmarks run in
here so that they send nothing to a network that is not theirs.
"""

import ctypes
import os
import socket
import struct
import sys
from pathlib import Path

_NEW_USER, _NEW_NETWORK = 0x10000000, 0x40000000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def cut_network() -> None:
    """Move this thread, and all that it starts from now on, into an empty network namespace.

    Anyone but root needs a user namespace too, which a process with threads cannot enter. For them the
    program starts again from its beginning.
    """
    if sys.platform == "linux" and os.geteuid():
        os.execv(sys.executable, [sys.executable, __file__, sys.executable, *sys.orig_argv[1:]])
    _unshare()


def _unshare() -> None:
    if sys.platform != "linux":
        return
    import fcntl

    user, group = os.geteuid(), os.getegid()
    if ctypes.CDLL(None, use_errno=True).unshare(_NEW_NETWORK | (_NEW_USER if user else 0)):
        sys.exit(
            f"No network namespace could be made ({os.strerror(ctypes.get_errno())}); "
            "allow unprivileged user namespaces, or run this as root."
        )
    if user:
        # Being root of the new user namespace lets tests make further namespaces and links inside it.
        for name, text in {"setgroups": "deny", "uid_map": f"0 {user} 1", "gid_map": f"0 {group} 1"}.items():
            Path("/proc/self", name).write_text(text)
    with socket.socket(type=socket.SOCK_DGRAM) as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sh", b"lo", _UP).ljust(40, b"\0"))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    _unshare()
    os.execvp(sys.argv[1], sys.argv[1:])
