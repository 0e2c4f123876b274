"""Prints the matrix in Markdown: all of it, or the rows whose name matches a pattern."""

import argparse
import re

from benchmarks.harness import machine, milliseconds, peak_megabytes, run
from benchmarks.matrix import beliefs, inference, rows, tables  # noqa: F401 (they register cases)
from benchmarks.matrix.cases import CASES


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.matrix", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10, 10_000, 1_000_000])
    parser.add_argument("--seconds", type=float, default=0.3, help="least time for each cell")
    arguments = parser.parse_args()

    print(f"{machine()} A cell is cold / warm, then the peer's time over ours.\n")
    print("| Work | Through |", *(f"{size:,} |" for size in arguments.sizes), "Peak MB | Peer's |")
    print("|---|---" + "|--:" * (len(arguments.sizes) + 2) + "|")
    for name, make_job in CASES.items():
        if not re.search(arguments.pattern, name, re.IGNORECASE):
            continue
        print(f"| {name} |", end="")
        for size in arguments.sizes:
            job = make_job(size)
            timing = run(job, arguments.seconds, rounds=3)
            ratio = f"{timing.ratio:,.0f}x" if timing.ratio >= 10 else f"{timing.ratio:.2g}x"
            ratio = f"**{ratio}**" if timing.ratio < 1 and size >= 100_000 else ratio
            print(f" {milliseconds(timing.cold)} / {milliseconds(timing.warm)}, {ratio} |", end="")
        peer = f"{peak_megabytes(job.peers['peer']):.0f}" if job.peer_share == 1 else ""
        print(f" {peak_megabytes(job.ours):.0f} | {peer} |", flush=True)


main()
