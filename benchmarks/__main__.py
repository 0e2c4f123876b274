"""Prints one Markdown table of every job, or of those whose name contains a given word."""

import argparse
import os
import platform

import jax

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
from benchmarks.harness import run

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


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("word", nargs="?", default="")
    parser.add_argument("--seconds", type=float, default=3.0, help="least time for each job")
    arguments = parser.parse_args()

    print(
        f"Python {platform.python_version()}, JAX {jax.__version__} on "
        f"{jax.devices()[0].device_kind}, {os.cpu_count()} cores. Times in milliseconds.\n"
    )
    print("| Work | Cold | Warm | Peers | Ratio | Target |\n|---|--:|--:|---|--:|--:|")
    for name, make_job in JOBS.items():
        if arguments.word.lower() not in name.lower():
            continue
        job = make_job()
        timing = run(job, arguments.seconds)
        peers = "; ".join(f"{peer} {milliseconds(time)}" for peer, time in timing.others.items())
        missed = ", missed" if job.target and timing.ratio < job.target else ""
        target = f"{job.target:.3g}x{missed}" if job.target else ""
        cold, warm = milliseconds(timing.cold), milliseconds(timing.warm)
        print(
            f"| {name} | {cold} | {warm} | {peers} | {timing.ratio:.3g}x | {target} |", flush=True
        )


main()
