"""The peak memory of the rows of the matrix, or those that match a pattern. It needs glibc."""

import ctypes
import re
import sys
from pathlib import Path

import jax

from benchmarks.harness import Call
from benchmarks.matrix import CASES

M_MMAP_THRESHOLD = -3


def peak_megabytes(call: Call) -> float:
    """How far one warm call raises the process's resident memory."""

    def peak() -> int:
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    jax.block_until_ready(call())
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = peak()
    jax.block_until_ready(call())
    return max(0, peak() - before) * 1024 / 1e6


def main() -> None:
    # Every large block then goes back to the system, or a call would reuse freed memory unseen.
    ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 2**16)
    print("| Work | Through | MB at 100,000 | At 1M | The peer's |\n|---|---|--:|--:|--:|")
    for name in filter(re.compile("".join(sys.argv[1:]), re.IGNORECASE).search, CASES):
        jobs = CASES[name](100_000), CASES[name](1_000_000)
        own = (f"{peak_megabytes(job.ours):.0f}" for job in jobs)
        visible = jobs[1].peer_share == 1 and not name.endswith("table")  # Polars keeps its own
        peer = f"{peak_megabytes(jobs[1].peers['peer']):.0f}" if visible else ""
        print("|", " | ".join([name, *own, peer]), "|", flush=True)
        jax.clear_caches()


main()
