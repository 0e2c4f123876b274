"""Prints the matrix in Markdown: all of it, or the rows whose name matches a pattern."""

import argparse
import re

from benchmarks.harness import Timing, machine, milliseconds, run
from benchmarks.matrix import CASES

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
    parser.add_argument("--seconds", type=float, default=0.15, help="least time for each cell")
    arguments = parser.parse_args()

    print(f"{machine()} A cell is cold / warm, then the peer's time over ours.\n")
    print("| Work | Through |", *(f"{size:,} |" for size in arguments.sizes))
    print("|---|---" + "|--:" * len(arguments.sizes) + "|")
    for name, make_job in CASES.items():
        if re.search(arguments.pattern, name, re.IGNORECASE):
            cells = (cell(run(make_job(n), arguments.seconds, 3), n) for n in arguments.sizes)
            print("|", " | ".join([name, *cells]), "|", flush=True)


main()
