"""From count arrays or raw rows to posteriors."""

from functools import partial

import jax
import numpy as np
import polars as pl
from conjugate.distributions import Beta
from conjugate.models import binomial_beta

import bayesjax as bj
from benchmarks.data import MILLION, binomial_counts, group_ids
from benchmarks.harness import Job

ROWS = 10 * MILLION


def million_betas() -> Job:
    x, trials = binomial_counts(MILLION)
    model, prior = bj.BinomialModel(bj.Beta(2.0, 5.0)), Beta(2.0, 5.0)

    def conjugate_models():
        posterior = binomial_beta(n=trials, x=x, prior=prior)
        return posterior.alpha, posterior.beta

    ours = partial(model.condition, x, trials=trials, axis=())
    return Job(ours, {"conjugate-models": conjugate_models}, target=2)


def thousand_betas() -> Job:
    x, trials = binomial_counts(1000)
    model = bj.BinomialModel(bj.Beta(2.0, 5.0))
    add = jax.jit(lambda x, trials: (2.0 + x, 5.0 + (trials - x)))
    ours = partial(model.condition, x, trials=trials, axis=())
    return Job(ours, {"bare jitted addition": partial(add, x, trials)}, target=1 / 3, calls=200)


def in_id_order(table: pl.DataFrame, *names: str) -> list[np.ndarray]:
    """Polars returns groups in any order. Placing them is cheaper than sorting them."""
    columns = [np.empty(len(table)) for _ in names]
    for column, name in zip(columns, names, strict=True):
        column[table["id"].to_numpy()] = table[name].to_numpy()
    return columns


def bernoulli_rows(groups: int, skewed: bool = False) -> Job:
    ids, x = group_ids(ROWS, groups, skewed), np.random.default_rng(3).random(ROWS) < 0.3
    model, frame = bj.BernoulliModel(bj.Beta(2.0, 5.0)), pl.DataFrame({"id": ids, "x": x})

    def bincount_twice():
        successes = np.bincount(ids, x, groups)
        return 2 + successes, 5 + np.bincount(ids, minlength=groups) - successes

    def bincount_once():
        counts = np.bincount(2 * ids + x, minlength=2 * groups)
        return 2.0 + counts[1::2], 5.0 + counts[::2]

    def polars():
        table = frame.group_by("id").agg(pl.col("x").sum(), pl.len())
        successes, count = in_id_order(table, "x", "len")
        return 2 + successes, 5 + count - successes

    peers = {"bincount twice": bincount_twice, "bincount once": bincount_once, "Polars": polars}
    return Job(partial(model.condition, x, groups=ids, num_groups=groups), peers, target=2)


def gaussian_rows(groups: int, skewed: bool = False) -> Job:
    ids, x = group_ids(ROWS, groups, skewed), np.random.default_rng(4).normal(100.0, 15.0, ROWS)
    model = bj.NormalModel(bj.NormalInverseGamma(0.0, 1.0, 2.0, 3.0))
    frame = pl.DataFrame({"id": ids, "x": x})

    def posterior(count, mean, m2):
        share = count / (1 + count)
        return share * mean, 1 + count, 2 + count / 2, 3 + (m2 + share * mean**2) / 2

    def bincount():
        count = np.bincount(ids, minlength=groups)
        mean = np.bincount(ids, x, groups) / count
        deviation = x - mean[ids]
        deviation *= deviation
        return posterior(count, mean, np.bincount(ids, deviation, groups))

    def polars():
        column = pl.col("x")
        table = frame.group_by("id").agg(pl.len(), mean=column.mean(), var=column.var(ddof=0))
        count, mean, variance = in_id_order(table, "len", "mean", "var")
        return posterior(count, mean, count * variance)

    ours = partial(model.condition, x, groups=ids, num_groups=groups)
    return Job(ours, {"bincount, two passes": bincount, "Polars": polars}, target=1.5, rtol=1e-10)


JOBS = {
    "Condition 1M Betas on count arrays": million_betas,
    "Condition 1,000 Betas, one call": thousand_betas,
    "10M Bernoulli rows into 10k groups": partial(bernoulli_rows, 10_000),
    "10M Bernoulli rows into 1M groups": partial(bernoulli_rows, MILLION),
    "10M Bernoulli rows into 1M skewed groups": partial(bernoulli_rows, MILLION, skewed=True),
    "10M Gaussian rows into 10k groups": partial(gaussian_rows, 10_000),
    "10M Gaussian rows into 1M groups": partial(gaussian_rows, MILLION),
    "10M Gaussian rows into 1M skewed groups": partial(gaussian_rows, MILLION, skewed=True),
}
