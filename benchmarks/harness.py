"""Times bayesjax and its peers in turn, after checking that they agree."""

import dataclasses
import os
import platform
import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

type Call = Callable[[], Any]

_VERY_SLOW = 15.0
"""Seconds. Work that takes this long is timed once."""


@dataclasses.dataclass(frozen=True)
class Job:
    """One piece of work. Every call returns the same arrays, to within `rtol` and `atol`.

    Attributes:
        target: the least wanted ratio of the fastest peer's time to ours, if there is one.
        also: peers that are shown but not counted in the ratio.
        calls: how many calls make one timing, for work too short to time alone.
        digest: reduces a result to what must agree, where results are random.
        peer_share: the part of the work that a very slow peer is given. Its time is scaled up.
    """

    ours: Call
    peers: dict[str, Call]
    target: float | None
    also: dict[str, Call] = dataclasses.field(default_factory=dict)
    rtol: float = 1e-12
    atol: float = 0.0
    calls: int = 1
    digest: Callable[[Any], Any] = lambda result: result
    peer_share: float = 1.0


@dataclasses.dataclass(frozen=True)
class Timing:
    """Seconds: our first call with nothing compiled, and the median warm call of everyone."""

    cold: float
    warm: float
    others: dict[str, float]
    ratio: float


def _seconds(call: Call, calls: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        jax.block_until_ready(call())
    return (time.perf_counter() - start) / calls


def run(job: Job, budget: float, rounds: int = 5) -> Timing:
    """Takes turns for at least `budget` seconds and `rounds`, so drift hits all alike."""
    jax.clear_caches()
    start = time.perf_counter()
    ours = jax.block_until_ready(job.ours())
    cold = time.perf_counter() - start
    others = job.peers | job.also
    ours = jax.tree.leaves(job.digest(ours))
    for name, call in others.items():
        for mine, theirs in zip(ours, jax.tree.leaves(job.digest(call())), strict=True):
            np.testing.assert_allclose(mine, theirs, job.rtol, job.atol, err_msg=name)
    del ours

    rounds = 1 if cold > _VERY_SLOW else rounds
    contestants = {"bayesjax": job.ours} | others
    times: dict[str, list[float]] = {name: [] for name in contestants}
    deadline = time.perf_counter() + budget
    while len(times["bayesjax"]) < rounds or time.perf_counter() < deadline:
        for name, call in contestants.items():
            times[name].append(_seconds(call, job.calls))
    medians = {name: statistics.median(values) for name, values in times.items()}
    warm = medians.pop("bayesjax")
    medians = {name: seconds / job.peer_share for name, seconds in medians.items()}
    return Timing(cold, warm, medians, min(medians[name] for name in job.peers) / warm)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def machine() -> str:
    return (
        f"Python {platform.python_version()}, JAX {jax.__version__} on "
        f"{jax.devices()[0].device_kind}, {os.cpu_count()} cores. Times in milliseconds."
    )


def print_table(jobs: dict[str, Callable[[], Job]], budget: float) -> None:
    """Runs each job, and prints its row in Markdown."""
    print(machine(), end="\n\n")
    print("| Work | Cold | Warm | Peers | Ratio | Target |\n|---|--:|--:|---|--:|--:|")
    for name, make_job in jobs.items():
        job = make_job()
        timing = run(job, budget)
        peers = "; ".join(f"{peer} {milliseconds(time)}" for peer, time in timing.others.items())
        missed = ", missed" if job.target and timing.ratio < job.target else ""
        target = f"{job.target:.3g}x{missed}" if job.target else ""
        cold, warm = milliseconds(timing.cold), milliseconds(timing.warm)
        print(
            f"| {name} | {cold} | {warm} | {peers} | {timing.ratio:.3g}x | {target} |", flush=True
        )
        del job  # before the next one allocates
