"""100M Bernoulli rows into 100,000 groups: two processes against one, each pinned to a core."""

import os
import statistics
import subprocess
import sys
import time

ROWS, GROUPS, ROUNDS = 100_000_000, 100_000, 9


def work(address: str, processes: int, rank: int) -> None:
    os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[rank]])
    import numpy as np

    import bayesjax as bj
    from benchmarks.loopback import join

    if processes > 1:
        join(address, processes, rank)
    rng, model = np.random.default_rng(rank), bj.BernoulliModel(bj.Beta(1.0, 1.0))
    ids = rng.integers(0, GROUPS, ROWS // processes, np.int32)
    hits, times = rng.integers(0, 2, len(ids), bool), []
    for _ in range(1 + ROUNDS):
        start = time.perf_counter()
        merged = bj.sum_over_processes(model.statistics(hits, groups=ids, num_groups=GROUPS))
        assert np.sum(merged.counts.block_until_ready()) == ROWS
        times.append(time.perf_counter() - start)
    print(statistics.median(times[1:]))


def seconds(processes: int) -> float:
    from benchmarks.loopback import free_address

    command = [sys.executable, "-m", "benchmarks.processes", free_address(), str(processes)]
    started = [
        subprocess.Popen([*command, str(rank)], stdout=subprocess.PIPE, text=True)
        for rank in range(processes)
    ]
    return max(float(process.communicate()[0].split()[-1]) for process in started)


if sys.argv[1:]:
    work(sys.argv[1], *map(int, sys.argv[2:]))
else:
    one, two = map(
        statistics.median, zip(*((seconds(1), seconds(2)) for _ in range(3)), strict=True)
    )
    print(f"One process {one * 1e3:.0f} ms, two {two * 1e3:.0f} ms: {one / two:.2f}x (target 1.6x)")
