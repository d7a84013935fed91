"""The timer that the Python peers share. Run by itself, it describes the machine."""

import os
import platform
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy


def report(name: str, call: Callable[[], object], per: float = 1) -> None:
    """Print the best seconds per call, divided by `per`, by the same rule as the Rust timer."""
    start, calls, passes, best = time.perf_counter(), 1, 0, float("inf")
    while passes < 5 or time.perf_counter() - start < 0.3:
        before = time.perf_counter()
        for _ in range(calls):
            call()
        seconds = time.perf_counter() - before
        if seconds < 1e-3:
            calls *= 2
        else:
            passes, best = passes + 1, min(best, seconds / calls)
    print(f"{name}\t{best / per}")


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    if not cpuinfo.exists():
        return platform.processor()
    lines = (line.partition(":") for line in cpuinfo.read_text().splitlines())
    fields = {key.strip(): value.strip() for key, _, value in lines}
    vectors = "AVX-512" if "avx512f" in fields.get("flags", "") else "no AVX-512"
    return f"{fields.get('model name')} (family {fields.get('cpu family')}, {vectors})"


if __name__ == "__main__":
    print(
        f"{processor()}, {os.cpu_count()} cores, {platform.system()}; "
        f"NumPy {np.__version__}, SciPy {scipy.__version__}"
    )
