"""A prior fitted to a million groups. Every side starts from the count arrays."""

from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import betaln, digamma, gammaln

import bayesjax as bj
from benchmarks.data import MILLION, binomial_counts, poisson_counts
from benchmarks.harness import Job


def lbfgsb(evidence, start, *columns, weights=None):
    """Maximises the mean of `evidence`, which returns its terms and their two derivatives."""

    def loss(logs):
        prior = np.exp(logs)
        value, *slopes = (np.average(part, weights=weights) for part in evidence(*prior, *columns))
        return -value, -prior * slopes

    options = {"ftol": 1e-13, "gtol": 1e-7}  # just enough for five digits
    return tuple(
        np.exp(minimize(loss, np.log(start), jac=True, method="L-BFGS-B", options=options).x)
    )


def distinct_rows(x, whole):
    """Distinct pairs of whole numbers and their counts, by one sort of packed keys."""
    width = int(whole.max()) + 1
    keys, counts = np.unique(x * width + whole.astype(np.int64), return_counts=True)
    return keys // width, keys % width, counts


def beta_binomial(a, b, x, trials):
    shared = digamma(a + b + trials) - digamma(a + b)
    return (
        betaln(a + x, b + trials - x) - betaln(a, b),
        digamma(a + x) - digamma(a) - shared,
        digamma(b + trials - x) - digamma(b) - shared,
    )


def gamma_poisson(a, b, x, exposure):
    shape, rate = a + x, b + exposure
    log_rate = np.log(rate)
    return (
        gammaln(shape) - gammaln(a) + a * np.log(b) - shape * log_rate,
        digamma(shape) - digamma(a) + np.log(b) - log_rate,
        a / b - shape / rate,
    )


def fit_job(model, evidence, start, x, name, column, deduplicate) -> Job:
    def ours():
        return bj.fit(model, model.statistics(x, axis=(), **{name: column})).model

    def deduplicated():
        *columns, counts = distinct_rows(x, column)
        return lbfgsb(evidence, start(), *columns, weights=counts)

    peers = {"SciPy L-BFGS-B": lambda: lbfgsb(evidence, start(), x, column)}
    also = {"on de-duplicated rows": deduplicated} if deduplicate else {}
    return Job(ours, peers, target=20, also=also, rtol=1e-5)


def beta_binomial_fit() -> Job:
    x, trials = binomial_counts(MILLION)

    def start():
        mean = x.sum() / trials.sum()
        return 10 * mean, 10 * (1 - mean)

    model = bj.BinomialModel(bj.Beta(1.0, 1.0))
    return fit_job(model, beta_binomial, start, x, "trials", trials, deduplicate=True)


def gamma_poisson_fit(whole_exposure: bool) -> Job:
    x, exposure = poisson_counts(MILLION, whole_exposure)

    def start():
        return 1.0, exposure.sum() / x.sum()

    model = bj.PoissonModel(bj.Gamma(1.0, 1.0))
    return fit_job(model, gamma_poisson, start, x, "exposure", exposure, whole_exposure)


JOBS = {
    "Fit 1M Beta-binomial groups": beta_binomial_fit,
    "Fit 1M Gamma-Poisson groups, whole exposures": partial(gamma_poisson_fit, True),
    "Fit 1M Gamma-Poisson groups, all exposures distinct": partial(gamma_poisson_fit, False),
}
