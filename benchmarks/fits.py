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


def separate_fits() -> Job:
    """The peer fits 200 of the segments. Flat optima are compared by their evidence."""
    rng, segments, each, shared = np.random.default_rng(9), 10_000, 50, 200
    ids = np.repeat(np.arange(segments), each)
    mean, strength = rng.uniform(0.05, 0.5, segments)[ids], rng.lognormal(2.5, 0.7, segments)[ids]
    trials = np.ceil(rng.lognormal(4.0, 1.2, ids.size)).astype(np.int64)
    x = rng.binomial(trials, rng.beta(mean * strength, (1 - mean) * strength))
    model, tables = (
        bj.BinomialModel(bj.Beta(1.0, 1.0)),
        np.stack([x, trials]).reshape(2, segments, each),
    )

    def ours():
        belief = bj.fit(
            model, model.statistics(x, trials=trials, axis=()), segments=ids
        ).model.belief
        return np.asarray(belief.alpha)[:shared], np.asarray(belief.beta)[:shared]

    def one(x, trials):
        mean = x.sum() / trials.sum()
        return lbfgsb(beta_binomial, (10 * mean, 10 * (1 - mean)), x, trials)

    def loop():
        return np.array(list(map(one, *tables[:, :shared], strict=True))).T

    def evidence(priors):
        return beta_binomial(*np.array(priors)[..., None], *tables[:, :shared])[0].sum(1)

    return Job(
        ours, {"SciPy loop": loop}, 20, rtol=1e-9, digest=evidence, peer_share=shared / segments
    )


def dirichlet_multinomial_fit() -> Job:
    rng, rows, size = np.random.default_rng(10), 100_000, 50
    trials = np.ceil(rng.lognormal(5.0, 0.8, rows)).astype(np.int64)
    x = rng.multinomial(trials, rng.dirichlet(rng.uniform(0.1, 1.0, size), rows))
    model = bj.MultinomialModel(bj.Dirichlet(np.ones(size)))

    def start():
        return 10 * x.sum(0) / trials.sum()

    def slopes(a):
        return digamma(x + a).mean(0) - digamma(a), digamma(trials + a.sum()).mean() - digamma(
            a.sum()
        )

    def minka():
        a, change = start(), 1
        while change > 1e-6:
            factor = np.divide(*slopes(a))
            a, change = a * factor, abs(factor - 1).max()
        return a

    def quasi_newton():
        def loss(logs):
            a = np.exp(logs)
            value = (
                (gammaln(x + a).mean(0) - gammaln(a)).sum()
                - gammaln(trials + a.sum()).mean()
                + gammaln(a.sum())
            )
            return -value, -a * np.subtract(*slopes(a))

        return np.exp(
            minimize(
                loss,
                np.log(start()),
                jac=True,
                method="L-BFGS-B",
                options={"ftol": 1e-13, "gtol": 1e-6},
            ).x
        )

    def ours():
        return bj.fit(model, model.statistics(x, axis=())).model.belief.concentration

    return Job(ours, {"Minka's fixed point": minka, "L-BFGS-B": quasi_newton}, 10, rtol=1e-4)


def gaussian_fit() -> Job:
    rng = np.random.default_rng(11)
    scale = rng.lognormal(0.0, 0.7, MILLION)
    x = rng.normal(rng.normal(3.0, 0.8, MILLION), scale)
    model = bj.NormalMeanModel(bj.Normal(0.0, 1.0))

    def scipy():
        noise = scale**2

        def loss(point):
            spread = np.exp(point[1])
            precision = 1 / (noise + spread)
            gap = x - point[0]
            score = gap * precision
            value = (score @ gap - np.log(precision).sum()) / 2
            return value / MILLION, np.array(
                [-score.sum(), spread * (precision.sum() - score @ score) / 2]
            ) / MILLION

        best = minimize(
            loss,
            [x.mean(), np.log(x.var() / 2)],
            jac=True,
            method="L-BFGS-B",
            options={"ftol": 1e-13, "gtol": 1e-7},
        ).x
        return best[0], np.exp(best[1] / 2)

    def ours():
        return bj.fit(model, model.statistics(x, scale=scale, axis=())).model.belief

    return Job(ours, {"SciPy L-BFGS-B": scipy}, 3, rtol=1e-5)


JOBS = {
    "Fit 1M Beta-binomial groups": beta_binomial_fit,
    "Fit 1M Gamma-Poisson groups, whole exposures": partial(gamma_poisson_fit, True),
    "Fit 1M Gamma-Poisson groups, all exposures distinct": partial(gamma_poisson_fit, False),
    "Fit 1M Gaussian groups": gaussian_fit,
    "Fit 100k Dirichlet-multinomial rows of 50 categories": dirichlet_multinomial_fit,
    "Fit 10,000 separate priors to 50 groups each": separate_fits,
}
