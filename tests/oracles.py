"""Textbook formulas in 60-digit arithmetic, where nothing cancels that matters."""

import mpmath as mp
import numpy as np

mp.mp.dps = 60


def exact(*values):
    return [mp.mpf(float(value)) for value in values]


def log_beta(parts):
    return mp.fsum(map(mp.loggamma, parts)) - mp.loggamma(mp.fsum(parts))


def dirichlet_multinomial(concentration, counts):
    after = [a + k for a, k in zip(concentration, counts, strict=True)]
    coefficient = mp.loggamma(mp.fsum(counts) + 1) - mp.fsum(mp.loggamma(k + 1) for k in counts)
    return log_beta(after) - log_beta(concentration) + coefficient


def gamma_change(a, b, events, exposure):
    before = mp.loggamma(a) - a * mp.log(b)
    return mp.loggamma(a + events) - (a + events) * mp.log(b + exposure) - before


def gamma_poisson(a, b, count, exposure):
    return gamma_change(a, b, count, exposure) + count * mp.log(exposure) - mp.loggamma(count + 1)


def normal_inverse_gamma(loc, kappa, a, b, x):
    n = len(x)
    squares = mp.fsum(v * v for v in x) + kappa * loc**2
    spread = squares - (kappa * loc + mp.fsum(x)) ** 2 / (kappa + n)
    change = gamma_change(a, b, mp.mpf(n) / 2, spread / 2) + mp.log(kappa / (kappa + n)) / 2
    return change - n * mp.log(2 * mp.pi) / 2


def normal_mean(loc, scale, noise, x):
    n, gaps = len(x), [v - loc for v in x]
    total = noise**2 + n * scale**2
    quadratic = (mp.fsum(g * g for g in gaps) - scale**2 * mp.fsum(gaps) ** 2 / total) / noise**2
    return -(quadratic + mp.log(total / noise**2) + n * mp.log(2 * mp.pi * noise**2)) / 2


def evidence_tolerance(value, total):
    """The documented bound, for a total of trials or counts."""
    return 1e-11 * max(1, abs(float(value))) + 1e-15 * total * max(1, np.log(max(total, 1)))
