"""Prints the matrix in Markdown: all of it, or the rows whose name matches a pattern."""

import argparse
import re

from benchmarks.harness import Timing, machine, milliseconds, peak_megabytes, run
from benchmarks.matrix import beliefs, inference, rows, tables  # noqa: F401 (they register cases)
from benchmarks.matrix.cases import CASES

LARGE = 100_000
"""From this many posteriors, no warm call should be slower than its peer."""


def cell(timing: Timing, size: int) -> str:
    ratio = f"{timing.ratio:,.0f}x" if timing.ratio >= 10 else f"{timing.ratio:.2g}x"
    ratio = f"**{ratio}**" if timing.ratio < 0.995 and size >= LARGE else ratio
    return f"{milliseconds(timing.cold)} / {milliseconds(timing.warm)}, {ratio}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.matrix", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10, 10_000, LARGE, 10 * LARGE])
    parser.add_argument("--seconds", type=float, default=0.3, help="least time for each cell")
    arguments = parser.parse_args()

    print(f"{machine()} A cell is cold / warm, then the peer's time over ours.\n")
    print("| Work | Through |", *(f"{size:,} |" for size in arguments.sizes), "MB | Peer's MB |")
    print("|---|---" + "|--:" * (len(arguments.sizes) + 2) + "|")
    for name, make_job in CASES.items():
        if not re.search(arguments.pattern, name, re.IGNORECASE):
            continue
        cells, peaks = [], []
        for size in arguments.sizes:
            job = make_job(size)
            cells.append(cell(run(job, arguments.seconds, rounds=3), size))
            if size >= LARGE:
                peaks.append(f"{peak_megabytes(job.ours):.0f}")
        peer = f"{peak_megabytes(job.peers['peer']):.0f}" if job.peer_share == 1 else ""
        print("|", " | ".join([name, *cells, ", ".join(peaks), peer]), "|", flush=True)


main()
