"""Prints one Markdown table of every job, or of those whose name contains a given word."""

import argparse

from benchmarks import (
    answers,
    catalogue,
    conditioning,
    decisions,
    evidence,
    fits,
    networks,
    tables,
    updates,
    vectors,
)
from benchmarks.harness import print_table

MODULES = (
    updates,
    evidence,
    vectors,
    catalogue,
    fits,
    answers,
    decisions,
    conditioning,
    networks,
    tables,
)
JOBS = {name: job for module in MODULES for name, job in module.JOBS.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("word", nargs="?", default="")
    parser.add_argument("--seconds", type=float, default=3.0, help="least time for each job")
    arguments = parser.parse_args()

    word = arguments.word.lower()
    print_table({k: job for k, job in JOBS.items() if word in k.lower()}, arguments.seconds)


main()
