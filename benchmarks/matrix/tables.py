"""Tables of keys, beside Polars and SciPy."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import gammaincinv

import bayesjax as bj
from benchmarks.matrix.cases import case, generator, job, keys

MODEL = bj.PoissonModel(bj.Gamma(2, 5))


def orders(size, order="zipf", text=False, seed=0):
    ids, rng = keys(size, order), generator(seed)
    days = rng.lognormal(size=len(ids)).astype(np.float32)
    x = rng.poisson(days * rng.gamma(2, 0.5, size)[ids]).astype(np.int16)
    frame = pl.DataFrame({"shop": ids * 7919 + 10**12, "x": x, "days": days})
    return frame.with_columns(pl.col("shop").cast(pl.String)) if text else frame


def table_of(frame):
    return bj.PosteriorTable(MODEL, by="shop").update(frame, x="x", exposure="days")


def totals_of(frame):
    return frame.group_by("shop").agg(pl.col("x", "days").cast(pl.Float64).sum())


def means(found):
    if isinstance(found, bj.PosteriorTable):
        return np.sort(found.posterior.belief.mean)
    return np.sort((2 + found["x"]) / (5 + found["days"]))


def updating(name, order, text):
    @case(name, "table")
    def _(size, interface):
        frame = orders(size, order, text)
        return job(interface, table_of, frame, peer=lambda: totals_of(frame), digest=means)


updating("Poisson rows: sorted keys", "sorted", text=False)
updating("Poisson rows: Zipf keys", "zipf", text=False)
updating("Poisson rows: Zipf keys, as text", "zipf", text=True)


@case("Forget and merge", "table")
def _(size, interface):
    frames = orders(size), orders(size, "even", seed=1)
    old, new = map(totals_of, frames)

    def polars():
        return totals_of(pl.concat([old.with_columns(pl.col("x", "days") * 0.9), new]))

    def ours(old, new):
        return old.forget(0.9).merge(new)

    return job(interface, ours, *map(table_of, frames), peer=polars, digest=means)


@case("`summary`", "table")
def _(size, interface):
    frame = orders(size)
    totals = totals_of(frame)

    def scipy():
        a, rate = 2 + totals["x"].to_numpy(), 5 + totals["days"].to_numpy()
        lower, upper = (gammaincinv(a, p) / rate for p in (0.025, 0.975))
        return totals.with_columns(mean=a / rate, sd=a**0.5 / rate, lower=lower, upper=upper)

    def digest(found):
        return found.sort("shop").select("mean", "sd", "lower", "upper").to_numpy()

    return job(interface, table_of(frame).summary, peer=scipy, digest=digest)


@case("`score`", "table")
def _(size, interface):
    frame = orders(size)
    table, totals, new = table_of(frame), totals_of(frame), orders(size, "even")[:size]

    def polars():
        joined = new.join(totals, "shop", "left", suffix="_past", maintain_order="left")
        rate = (2 + pl.col("x_past").fill_null(0)) / (5 + pl.col("days_past").fill_null(0))
        return joined.with_columns(prediction=rate * pl.col("days"))

    def ours():
        return table.score(new, exposure="days")

    return job(interface, ours, peer=polars, digest=lambda found: found["prediction"].to_numpy())


@case("`lookup`", "table")
def _(size, interface):
    frame = orders(size)
    table, totals, new = table_of(frame), totals_of(frame), orders(size, "even")[:size, ["shop"]]

    def polars():
        joined = new.join(totals, "shop", "left", maintain_order="left").fill_null(0)
        return (2 + joined["x"]).to_numpy(), (5 + joined["days"]).to_numpy()

    return job(interface, table.lookup, new, peer=polars)


@case("`save` and `load`", "table")
def _(size, interface):
    frame, folder = orders(size), tempfile.TemporaryDirectory()
    totals = totals_of(frame)

    def ours(table):
        bj.save(path := Path(folder.name, "table.npz"), table)
        return bj.load(path)

    def polars():
        totals.write_parquet(path := Path(folder.name, "totals.parquet"))
        return pl.read_parquet(path)

    return job(interface, ours, table_of(frame), peer=polars, digest=means)
