"""The peak memory of 100M rows streamed into a table of 1M keys, with its fit and summary."""

import resource
import sys
import time

import numpy as np
import pyarrow as pa

import bayesjax as bj
from benchmarks.data import MILLION


def batches(text: bool):
    rng = np.random.default_rng(0)
    rates = rng.beta(3, 10, MILLION)
    for _ in range(100):
        ids = rng.integers(0, MILLION, MILLION)
        keys = pa.array(ids * 7919)
        hits = rng.random(MILLION) < rates[ids]
        yield pa.record_batch({"item": keys.cast(pa.string()) if text else keys, "hit": hits})


def main() -> None:
    text, start = "text" in sys.argv[1:], time.perf_counter()
    table = bj.PosteriorTable(bj.BernoulliModel(bj.Beta(1.0, 1.0)), by="item")
    summary = table.update(batches(text), x="hit").fit().summary()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts KiB
    print(
        f"{summary['count'].to_numpy().sum():,} rows into {len(summary):,} keys: "
        f"{time.perf_counter() - start:.0f} s, peak {peak:.2f} GB (target 1.5)"
    )


main()
