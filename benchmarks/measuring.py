"""What the benchmarks share: timing a command, naming the machine, printing the result."""

import json
import os
import platform
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil


def time_command(command: Sequence[str | Path]) -> tuple[dict[str, float], str]:
    """Wall seconds and the peak memory of the largest process, and what the command printed."""
    started, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while True:
            with suppress(psutil.Error):
                peak = max(peak, *map(_peak_bytes, [process, *process.children(recursive=True)]))
            with suppress(psutil.TimeoutExpired):
                status = process.wait(0.2)
                break
        seconds = time.perf_counter() - started
        if status:
            raise subprocess.CalledProcessError(status, command)
        return {"seconds": round(seconds, 2), "peak_mb": peak >> 20}, process.stdout.read()


def processor() -> str:
    """The CPU's name and the number of cores that this process may use."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.machine()}, {len(os.sched_getaffinity(0))} cores"


def report(result: Mapping[str, Any], as_json: bool) -> None:
    """One line for programs, or indented for people."""
    print(json.dumps(result, indent=None if as_json else 2))


def _peak_bytes(process: psutil.Process) -> int:
    """The kernel's high-water mark, which misses no peak between two looks."""
    with suppress(OSError):
        for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) << 10
    return 0
