"""Reads cores and container limits from /proc and /sys below `root`."""

import math
import re
from pathlib import Path, PurePosixPath


def read(path: Path) -> str:
    """Empty for a file that this kernel or this user does not have."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def number(path: Path) -> int:
    """0 for a missing file, and for `max` and `-1`, which mean no limit."""
    return int(text) if (text := read(path)).isdecimal() else 0


def processor(root: Path) -> str:
    found = re.search(r"(?m)^(?:model name|Model)\s*: (.+)$", read(root / "proc/cpuinfo"))
    return found[1] if found else ""


def memory(root: Path, total: int, available: int) -> tuple[int, int]:
    """Narrow the machine's total and available memory to the tightest cgroup's."""
    for group in _groups(root, "memory"):
        limit = number(group / "memory.max") or number(group / "memory.limit_in_bytes")
        if not limit:
            continue
        used = number(group / "memory.current") or number(group / "memory.usage_in_bytes")
        # Version 1 lists a group's own pages first and then, as total_*, those with its children's.
        stat = dict(re.findall(r"(?m)^(?:total_)?(\w+) (\d+)$", read(group / "memory.stat")))
        cache = int(stat.get("active_file", 0)) + int(stat.get("inactive_file", 0))
        total, available = min(total, limit), max(0, min(available, limit, limit - used + cache))
    return total, available


def cores(root: Path, allowed: set[int]) -> int:
    """Threads beyond the fast physical cores, or beyond a quota, only wait for each other."""
    fast = allowed & _cpu_list(read(root / "sys/devices/cpu_core/cpus")) or allowed
    cpus = root / "sys/devices/system/cpu"
    count = len({read(cpus / f"cpu{cpu}/topology/thread_siblings_list") or cpu for cpu in fast})
    for group in _groups(root, "cpu"):
        quota, _, period = read(group / "cpu.max").partition(" ")
        quota, period = quota or read(group / "cpu.cfs_quota_us"), period or read(group / "cpu.cfs_period_us")
        if quota.isdecimal() and period.isdecimal():
            count = min(count, max(1, math.floor(int(quota) / int(period))))
    return count


def _cpu_list(text: str) -> set[int]:
    spans = re.findall(r"(\d+)(?:-(\d+))?", text)
    return {cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1)}


def _groups(root: Path, controller: str) -> list[Path]:
    """This process's cgroup and its ancestors. In a container only the topmost of them may exist."""
    groups = []
    for controllers, own in re.findall(r"(?m)^\d+:([^:]*):/(.*)$", read(root / "proc/self/cgroup")):
        if not controllers or controller in controllers.split(","):
            path = PurePosixPath(own)
            groups += [root / "sys/fs/cgroup" / controllers / level for level in (path, *path.parents)]
    return groups
