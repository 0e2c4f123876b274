"""Simulated fits against a careful reference. `python -m tests.fit_sweep 2000` runs the sweep.

The reference profiles the evidence over a fine grid of spreads, limits included, with formulas
of its own, and refines every local maximum.
"""

import collections
import sys
import warnings
from typing import NamedTuple

import jax
import numpy as np
from scipy import optimize, special

import bayesjax as bj


class Outcome(NamedTuple):
    """`shortfall` is in nats for each group. A fit is excused if it has no optimum to find."""

    kind: str
    claimed: bool
    at_boundary: bool
    excused: bool
    shortfall: float


def rising(counts):
    """x -> Σ log(Γ(x + count) / (Γ(x) · x^count)), by a sum of logs that cannot cancel."""
    reaching = np.cumsum(np.bincount(counts)[::-1])[::-1][1:]
    steps = np.arange(len(reaching))
    return lambda x: reaching @ np.log1p(steps / x)


def best_of(evidence, levels, spreads):
    """The maximum of evidence(level, log spread)."""

    def profile(spread):
        return optimize.minimize_scalar(
            lambda level: -evidence(level, spread), bounds=levels, options={"xatol": 1e-6}
        ).fun

    losses = np.array(list(map(profile, spreads)))
    dips = np.flatnonzero((losses[1:-1] < losses[:-2] - 1e-9) & (losses[1:-1] <= losses[2:])) + 1
    refined = [
        optimize.minimize_scalar(profile, bounds=spreads[[dip - 1, dip + 1]]).fun for dip in dips
    ]
    return -min([*losses, *refined])


def rate_and_concentration(rng):
    rate = 10 ** rng.uniform(-7, 0) if rng.random() < 0.6 else rng.uniform(0.1, 0.999)
    return min(rate, 0.999), np.inf if rng.random() < 0.25 else 10 ** rng.uniform(np.log10(0.05), 4)


def binomial(rng, groups):
    rate, strength = rate_and_concentration(rng)
    trials = (
        np.ceil(rng.lognormal(rng.uniform(0, 5), rng.uniform(0, 1), groups))
        .astype(int)
        .clip(max=3000)
    )
    x = rng.binomial(
        trials,
        rate if strength == np.inf else rng.beta(rate * strength, (1 - rate) * strength, groups),
    )
    hits, misses, both = map(rising, (x, trials - x, trials))
    totals = np.array([x.sum(), (trials - x).sum()])

    def evidence(logit, log_strength):
        logs = special.log_expit([logit, -logit])
        a, b = np.exp(logs + log_strength)
        return totals @ logs + hits(a) + misses(b) - both(a + b)

    model = bj.BinomialModel(bj.Beta(1e-3, 1e6))
    best = best_of(evidence, (-45, 45), np.r_[-30, -12:22:1.0, 40])
    return (
        model,
        model.statistics(x, trials=trials, axis=()),
        best,
        lambda b: evidence(np.log(b.alpha / b.beta), np.log(b.alpha + b.beta)),
        trials.max() == 1,
    )


def poisson(rng, groups):
    rate, shape = rate_and_concentration(rng)
    unit = rng.choice([1, 1e-9, 1e9])
    exposure = rng.lognormal(rng.uniform(-1, 3), rng.uniform(0, 1), min(groups, 300)) * (
        rate ** -rng.random()
    )
    each = rng.integers(0, len(exposure), groups)
    x = rng.poisson(
        exposure[each] * (rate if shape == np.inf else rng.gamma(shape, rate / shape, groups))
    ).clip(max=3000)
    events, members, sums = (
        rising(x),
        np.bincount(each, minlength=len(exposure)),
        np.bincount(each, x, len(exposure)),
    )

    def evidence(log_mean, log_shape):
        a = np.exp(log_shape)
        return (
            events(a)
            + x.sum() * log_mean
            - (sums + members * a) @ np.log1p(exposure * np.exp(log_mean) / a)
        )

    model = bj.PoissonModel(bj.Gamma(1e6, 1e-3))
    best = best_of(evidence, (-70, 15), np.r_[-30, -14:18:1.0, 40])
    statistics = model.statistics(x, exposure=exposure[each] * unit, axis=())
    return (
        model,
        statistics,
        best,
        lambda b: evidence(np.log(b.concentration / b.rate * unit), np.log(b.concentration)),
        False,
    )


def shifted(rng, values):
    """The values as users hold them, then back in their own unit with that rounding."""
    shift, unit = [(0, 1), (1e9, 1), (0, 1e-9)][rng.integers(3)]
    held = shift + unit * values
    return held, (held - shift) / unit, shift, unit


def normal_mean(rng, groups):
    scale = rng.lognormal(0, rng.uniform(0, 2), groups)
    held, x, shift, unit = shifted(
        rng, rng.normal(0, np.hypot(scale, rate_and_concentration(rng)[1] ** -0.5))
    )

    def evidence(loc, log_variance):
        variance = scale**2 + np.exp(log_variance)
        loc = np.average(x, weights=1 / variance) if loc is None else loc
        return -(np.log(variance) + (x - loc) ** 2 / variance).sum() / 2

    spreads = np.r_[-60, -22:12:0.5]
    values = np.array([evidence(None, spread) for spread in spreads])
    top = values.argmax()
    refined = optimize.minimize_scalar(
        lambda s: -evidence(None, s),
        bounds=spreads[np.clip([top - 1, top + 1], 0, len(spreads) - 1)],
    )
    model = bj.NormalMeanModel(bj.Normal(0.0, 1.0))
    statistics = model.statistics(held, scale=scale * unit, axis=())
    return (
        model,
        statistics,
        max(values[top], -refined.fun),
        lambda b: evidence((b.loc - shift) / unit, 2 * np.log(b.scale / unit)),
        False,
    )


def normal(rng, groups):
    groups, rows = min(groups, 2000), rng.choice([2, 4, 10])
    kappa, shape = (min(max(rate_and_concentration(rng)[1], 0.5), 1e12) for _ in range(2))
    spread = rng.gamma(shape, 1 / shape, groups) ** -0.5
    held, x, shift, unit = shifted(
        rng, rng.normal(rng.normal(0, spread / kappa**0.5), spread, (rows, groups))
    )
    mean, m2 = x.mean(0), rows * x.var(0)

    def evidence(point):
        loc, (kappa, a, variance) = point[0], np.exp(point[1:])
        squares = m2 + (mean - loc) ** 2 * rows / (1 + rows / kappa)
        each = (
            np.log1p(np.arange(rows // 2) / a).sum()
            - (np.log1p(rows / kappa) + rows * np.log(variance)) / 2
        )
        return groups * each - (a + rows / 2) * np.log1p(squares / (2 * a * variance)).sum()

    starts = [
        [np.median(mean), k, a, np.log(np.median(m2) / rows)]
        for k in (-2, 2, 8)
        for a in (-1, 2, 8)
    ]
    limits = [(None, None), (-30, 40), (-10, 40), (-60, 60)]
    best = max(
        -optimize.minimize(lambda p: -evidence(p), start, bounds=limits, tol=1e-13).fun
        for start in starts
    )
    model = bj.NormalModel(bj.NormalInverseGamma(0.0, 1.0, 1.0, 1.0))

    def reached(b):
        return evidence(
            np.r_[
                (b.loc - shift) / unit,
                np.log([b.kappa, b.concentration, b.scale / b.concentration / unit**2]),
            ]
        )

    return model, model.statistics(held, axis=0), best, reached, not m2.all()


PROBLEMS = binomial, poisson, normal_mean, normal


def run(seed, most_groups=100_000):
    rng, problem = np.random.default_rng(seed), PROBLEMS[seed % len(PROBLEMS)]
    groups = round(2 * (most_groups / 2) ** rng.random())
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        model, statistics, best, reached, excused = problem(rng, groups)
        result = bj.fit(model, statistics, allow_failure=True)
        claimed = bool(result.converged)
        shortfall = (
            (best - reached(jax.device_get(result.model.belief))) / len(statistics)
            if claimed
            else 0.0
        )
    return Outcome(
        problem.__name__, claimed, bool(result.at_boundary), bool(excused), float(shortfall)
    )


if __name__ == "__main__":
    tally, worst = collections.Counter(), 0.0
    for seed in range(*map(int, sys.argv[1:])):
        outcome = run(seed)
        if not (outcome.shortfall < 1e-6 and (outcome.claimed or outcome.excused)):
            print(seed, outcome, flush=True)
        tally["boundary" if outcome.at_boundary else "peak" if outcome.claimed else "refused"] += 1
        worst = max(worst, outcome.shortfall)
        if seed % 100 == 99:
            jax.clear_caches()
    print(dict(tally), f"worst shortfall {worst:.1e} nats for each group")
