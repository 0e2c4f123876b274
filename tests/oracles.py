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


def _log_concave_tails(log_density, t, peak, width):
    """(cdf, sf, density) at t, by integrating the side away from the peak."""
    side = -1 if t < peak else 1
    top, edges, step = log_density(t), [t], min(width, 1) / 2
    while log_density(edges[-1]) > top - 60:
        ahead = edges[-1] + side * step
        if log_density(edges[-1]) - log_density(ahead) > 15:
            step /= 2
        else:
            edges.append(ahead)
            step *= 2
    area = mp.quad(lambda u: mp.exp(log_density(u) - top), edges, method="gauss-legendre")
    tail = abs(area) * mp.exp(top)
    return (*((tail, 1 - tail) if side < 0 else (1 - tail, tail)), mp.exp(top))


@mp.workdps(32)
def beta_tails(a, b, x):
    """(cdf, sf, density) of Beta(a, b). mpmath's own betainc does not converge at 1e10."""
    a, b, x = map(mp.mpf, (a, b, x))
    if a + b < 500:
        density = x ** (a - 1) * (1 - x) ** (b - 1) / mp.beta(a, b)
        with mp.workdps(400 if x < 1e-10 else 50):
            cdf, sf = (mp.betainc(*shapes, 0, y, True) for *shapes, y in [(a, b, x), (b, a, 1 - x)])
        return cdf, sf, density
    constant = mp.loggamma(a + b) - mp.loggamma(a) - mp.loggamma(b)
    cdf, sf, density = _log_concave_tails(
        lambda t: constant + a * t - (a + b) * mp.log1p(mp.exp(t)),
        mp.log(x) - mp.log1p(-x),
        mp.log(a / b),
        mp.sqrt(1 / a + 1 / b),
    )
    return cdf, sf, density / (x * (1 - x))


@mp.workdps(32)
def gamma_tails(a, rate, x):
    """(cdf, sf, density) of Gamma(a, rate)."""
    a, rate, x = map(mp.mpf, (a, rate, x))
    constant = -mp.loggamma(a)
    cdf, sf, density = _log_concave_tails(
        lambda t: constant + a * t - mp.exp(t), mp.log(rate * x), mp.log(a), 1 / mp.sqrt(a)
    )
    return cdf, sf, density / x


@mp.workdps(32)
def inverse_gamma_tails(a, scale, x):
    sf, cdf, density = gamma_tails(a, scale, 1 / mp.mpf(x))
    return cdf, sf, density / mp.mpf(x) ** 2


@mp.workdps(32)
def student_tails(df, loc, scale, x):
    df, t = mp.mpf(df), (mp.mpf(x) - loc) / scale
    share = df / (df + t * t)
    tail = beta_tails(df / 2, 0.5, share)[0] / 2 if share < 1 else mp.mpf(0.5)
    density = share ** ((df + 1) / 2) / (mp.beta(df / 2, 0.5) * mp.sqrt(df) * scale)
    return (*((tail, 1 - tail) if t < 0 else (1 - tail, tail)), density)


@mp.workdps(32)
def normal_tails(loc, scale, x):
    z = (mp.mpf(x) - loc) / scale
    return mp.ncdf(z), mp.ncdf(-z), mp.npdf(z) / scale
