"""Intervals, tail probabilities and draws, for a million beliefs of mixed strength."""

from functools import partial

import jax
import numpy as np
from scipy import special, stats

import bayesjax as bj
from benchmarks.data import MILLION
from benchmarks.harness import Job

TAILS = (0.025, 0.975)


def parameters() -> np.ndarray:
    """Two rows, log-uniform from 0.5 to 10,000."""
    return np.exp(np.random.default_rng(0).uniform(np.log(0.5), np.log(1e4), (2, MILLION)))


def beta_intervals() -> Job:
    a, b = parameters()
    belief = bj.Beta(a, b)
    scipy = {"SciPy": lambda: [special.betaincinv(a, b, p) for p in TAILS]}
    return Job(partial(belief.interval, 0.95), scipy, target=4, rtol=1e-9)


def gamma_intervals() -> Job:
    a, rate = parameters()
    scipy = {"SciPy": lambda: [special.gammaincinv(a, p) / rate for p in TAILS]}
    return Job(partial(bj.Gamma(a, rate).interval, 0.95), scipy, target=4, rtol=1e-9)


def one_hard_element() -> Job:
    """The peer is the same batch without it. The element needs the most iterations found."""
    a, b = 1000 + parameters()
    easy = bj.Beta(a, b)
    a[-1], b[-1] = 0.01, 0.3
    peers = {"no hard element": partial(easy.interval, 0.95)}
    ours = partial(bj.Beta(a, b).interval, 0.95)
    return Job(ours, peers, target=0.5, digest=lambda ends: [end[:-1] for end in ends])


def beta_cdf() -> Job:
    a, b = parameters()
    x = np.random.default_rng(1).beta(a, b)
    scipy = {"SciPy": partial(special.betainc, a, b, x)}
    return Job(partial(bj.Beta(a, b).cdf, x), scipy, target=2, rtol=1e-9)


def gamma_cdf() -> Job:
    a, rate = parameters()
    x = np.random.default_rng(1).gamma(a) / rate
    scipy = {"SciPy": lambda: special.gammainc(a, rate * x)}
    return Job(partial(bj.Gamma(a, rate).cdf, x), scipy, target=2, rtol=1e-9)


def draws(family: str) -> Job:
    """Results agree if their ranks under the beliefs have the deciles of a uniform."""
    (a, b), rng, key = parameters(), np.random.default_rng(1), jax.random.key(0)
    if family == "beta":
        belief, ranks = bj.Beta(a, b), stats.beta(a, b).cdf
        numpy, plain = partial(rng.beta, a, b), partial(jax.jit(jax.random.beta), key, a, b)
    else:
        belief, ranks, scale = bj.Gamma(a, b), stats.gamma(a, scale=1 / b).cdf, 1 / b
        numpy = partial(rng.gamma, a, scale)
        plain = partial(jax.jit(lambda key, a, b: jax.random.gamma(key, a) / b), key, a, b)
    return Job(
        partial(belief.sample, key),
        {"NumPy": numpy},
        target=1.5,
        also={"jax.random": plain},
        atol=0.004,
        digest=lambda x: np.quantile(ranks(x), np.linspace(0.1, 0.9, 9)),
    )


JOBS = {
    "95% intervals of 1M Betas": beta_intervals,
    "95% intervals of 1M Gammas": gamma_intervals,
    "Intervals of 1M easy Betas, with one hard": one_hard_element,
    "1M Beta cdf values": beta_cdf,
    "1M Gamma cdf values": gamma_cdf,
    "One draw from each of 1M Betas": partial(draws, "beta"),
    "One draw from each of 1M Gammas": partial(draws, "gamma"),
}
