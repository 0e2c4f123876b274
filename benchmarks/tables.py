"""From a frame to a fitted prior and intervals, and online updates of a large table."""

import itertools

import numpy as np
import polars as pl
from scipy.special import betaincinv

import bayesjax as bj
from benchmarks.data import MILLION, group_ids
from benchmarks.fits import beta_binomial, distinct_rows, lbfgsb
from benchmarks.harness import Job

MODEL = bj.BernoulliModel(bj.Beta(1.0, 1.0))
KEYS = {
    "integer": pl.col("item"),
    "scattered integer": pl.col("item").hash(),
    "string": "item-" + pl.col("item").cast(pl.String),
}


def frame_to_intervals(keys: str, target: float) -> Job:
    rng, ids = np.random.default_rng(0), group_ids(10 * MILLION, MILLION)
    frame = pl.DataFrame({"item": ids, "hit": rng.random(len(ids)) < rng.beta(3, 10, MILLION)[ids]})
    frame = frame.with_columns(item=KEYS[keys])

    def ours():
        return bj.PosteriorTable(MODEL, by="item").update(frame, x="hit").fit().summary()

    def peer(deduplicate):
        totals = frame.group_by("item").agg(pl.col("hit").sum(), pl.len())
        x, n = (totals[name].to_numpy().astype(np.int64) for name in ("hit", "len"))
        start = 10 * np.array([x.sum(), n.sum() - x.sum()]) / n.sum()
        *columns, weights = distinct_rows(x, n) if deduplicate else (x, n, None)
        a, b = lbfgsb(beta_binomial, start, *columns, weights=weights)
        lower, upper = (betaincinv(a + x, b + n - x, p) for p in (0.025, 0.975))
        return totals.with_columns(mean=(a + x) / (a + b + n), lower=lower, upper=upper)

    return Job(
        ours,
        {"Polars and SciPy": lambda: peer(False)},
        target,
        also={"fitting de-duplicated rows": lambda: peer(True)},
        rtol=1e-4,
        digest=lambda found: found.sort("item").select("mean", "lower", "upper").to_numpy(),
    )


def online(through_table: bool) -> Job:
    def updater(size):
        rng = np.random.default_rng(0)
        batches = [(rng.integers(0, size, 256), rng.random(256) < 0.2) for _ in range(2000)]
        state, batches = MODEL.expand(size), itertools.cycle(batches)
        if through_table:
            # Scattered keys, which the table has to hash.
            first = {"item": np.arange(size) * 7919, "hit": np.zeros(size, bool)}
            state = bj.PosteriorTable(MODEL, by="item").update(first, x="hit")

        def update():
            nonlocal state
            ids, hits = next(batches)
            if through_table:
                state = state.update_in_place({"item": ids * 7919, "hit": hits}, x="hit")
            else:
                state = state.condition_in_place(hits, groups=ids)
            return state

        return update

    peers = {"into 10,000": updater(10_000)}
    return Job(updater(10 * MILLION), peers, 0.5, calls=100, digest=lambda _: 0)


JOBS = {
    "Table of 10M rows and 1M integer keys": lambda: frame_to_intervals("integer", 4),
    "Table of 10M rows and 1M scattered integer keys": lambda: frame_to_intervals(
        "scattered integer", 4
    ),
    "Table of 10M rows and 1M string keys": lambda: frame_to_intervals("string", 2),
    "256 events in place, into a model of 10M": lambda: online(through_table=False),
    "256 events in place, into a table of 10M": lambda: online(through_table=True),
}
