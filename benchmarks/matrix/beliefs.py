"""What a belief and its predictive answer, for parameters from 0.05 to a million."""

from functools import partial

import numpy as np
from scipy import special, stats

import bayesjax as bj
from benchmarks.matrix.cases import KEY, RANDOM, case, counts, extreme, generator, job, some

TAILS = (0.025, 0.975)


def pair(size, **limits):
    return extreme(size, 0, **limits), extreme(size, 1, **limits)


@case("`Beta(alpha, beta)`, checked", "plain")
def _(size, interface):
    a, b = pair(size)

    def numpy():
        if not all(x.min() > 0 and x.max() < np.inf for x in (a, b)):
            raise ValueError
        return a.copy(), b.copy()

    return job(interface, bj.Beta, a, b, peer=numpy)


@case("Beta mean and variance")
def _(size, interface):
    a, b = pair(size)

    def numpy():
        mean = a / (total := a + b)
        return mean, mean * (1 - mean) / (total + 1)

    return job(interface, lambda x: (x.mean, x.variance), bj.Beta(a, b), peer=numpy)


@case("Beta mode")
def _(size, interface):
    a, b = pair(size, low=1.01)
    return job(interface, lambda x: x.mode, bj.Beta(a, b), peer=lambda: (a - 1) / (a + b - 2))


@case("Beta density")
def _(size, interface):
    (a, b), x = pair(size), generator().uniform(0.01, 0.99, size)

    def scipy():
        return (a - 1) * np.log(x) + (b - 1) * np.log1p(-x) - special.betaln(a, b)

    return job(interface, bj.Beta.log_prob, bj.Beta(a, b), x, peer=scipy)


@case("Beta KL divergence")
def _(size, interface):
    a, b = pair(size)

    def scipy():
        psi, total = special.digamma, a + b
        each = (a - 2) * psi(a) + (b - 5) * psi(b) + (7 - total) * psi(total)
        return special.betaln(2, 5) - special.betaln(a, b) + each

    return job(interface, bj.Beta.kl_divergence, bj.Beta(a, b), bj.Beta(2, 5), peer=scipy)


@case("Beta tail")
def _(size, interface):
    a, b = pair(size)
    x = np.minimum(generator().beta(a, b), 0.999)
    return job(interface, bj.Beta.cdf, bj.Beta(a, b), x, peer=partial(special.betainc, a, b, x))


@case("Beta interval")
def _(size, interface):
    (a, b), (part, options) = pair(size), some(size, 100_000)

    def scipy():
        return [special.betaincinv(a[part], b[part], p) for p in TAILS]

    return job(interface, bj.Beta.interval, bj.Beta(a, b), peer=scipy, **options)


@case("Gamma HDI", "plain")
def _(size, interface):
    """The peer bisects the share of the lower tail, for all of its elements at once."""
    (a, rate), (part, options) = pair(size, low=1.5), some(size, 5000)

    def scipy():
        low, high = np.zeros(len(a[part])), np.full(len(a[part]), 0.05)
        for _ in range(20):
            tail = (low + high) / 2
            left, right = (special.gammaincinv(a[part], tail + mass) for mass in (0, 0.95))
            thin = (a[part] - 1) * np.log(left / right) < left - right
            low, high = np.where(thin, tail, low), np.where(thin, high, tail)
        return left / rate[part], right / rate[part]

    return job(interface, bj.Gamma.hdi, bj.Gamma(a, rate), peer=scipy, rtol=1e-3, **options)


@case("Beta draws")
def _(size, interface):
    a, b = pair(size)
    numpy = partial(generator().beta, a, b)
    return job(interface, bj.Beta.sample, bj.Beta(a, b), KEY, peer=numpy, **RANDOM)


@case("Normal tail")
def _(size, interface):
    loc, scale = generator().normal(size=size), extreme(size)

    def scipy():
        return special.ndtr((0.5 - loc) / scale)

    return job(interface, bj.Normal.cdf, bj.Normal(loc, scale), 0.5, peer=scipy)


@case("Normal interval")
def _(size, interface):
    loc, scale = generator().normal(size=size), extreme(size)

    def scipy():
        return [loc + scale * special.ndtri(p) for p in TAILS]

    return job(interface, bj.Normal.interval, bj.Normal(loc, scale), peer=scipy)


@case("Normal draws")
def _(size, interface):
    rng, scale = generator(), extreme(size)
    loc = rng.normal(size=size)

    def numpy():
        return loc + scale * rng.standard_normal(size)

    return job(interface, bj.Normal.sample, bj.Normal(loc, scale), KEY, peer=numpy, **RANDOM)


@case("Intervals of a mean and a variance", "plain")
def _(size, interface):
    (a, scale), (part, options) = pair(size, low=0.6), some(size, 100_000)

    def scipy():
        reach = np.sqrt(scale[part] / a[part]) * special.stdtrit(2 * a[part], 0.975)
        low, high = (scale[part] / special.gammainccinv(a[part], p) for p in TAILS)
        return -reach, low, reach, high

    belief = bj.NormalInverseGamma(0, 1, a, scale)
    return job(interface, bj.NormalInverseGamma.interval, belief, peer=scipy, **options)


@case("Dirichlet mean, 5 labels")
def _(size, interface):
    a = extreme((size, 5))
    numpy = lambda: a / a.sum(1, keepdims=True)  # noqa: E731
    return job(interface, lambda x: x.mean, bj.Dirichlet(a), peer=numpy)


@case("Dirichlet draws, 5 labels")
def _(size, interface):
    a, rng = extreme((size, 5)), generator()

    def numpy():
        gammas = rng.standard_gamma(a)
        return gammas / gammas.sum(1, keepdims=True)

    return job(interface, bj.Dirichlet.sample, bj.Dirichlet(a), KEY, peer=numpy, **RANDOM)


def forecasts(size):
    a, rate = extreme(size), extreme(size) / extreme(size, 1, 0.1, 1000)
    return bj.PoissonModel(bj.Gamma(a, rate)), a, rate


@case("Predictive probability of a count")
def _(size, interface):
    (model, a, rate), x = forecasts(size), counts(size)[0]

    def scipy():
        return (
            -special.betaln(a, x + 1) - np.log(a + x) - a * np.log1p(1 / rate) - x * np.log1p(rate)
        )

    return job(interface, lambda model, x: model.predictive().log_prob(x), model, x, peer=scipy)


@case("Predictive interval of a count", "plain")
def _(size, interface):
    (model, a, rate), (part, options) = forecasts(size), some(size, 20_000)
    scipy = lambda: stats.nbinom.interval(0.9, a[part], rate[part] / (1 + rate[part]))  # noqa: E731
    return job(interface, lambda x: x.predictive().interval(0.9), model, peer=scipy, **options)


@case("Predictive draws of a count")
def _(size, interface):
    (model, a, rate), rng = forecasts(size), generator()

    def ours(model, key):
        return model.predictive().sample(key)

    return job(
        interface,
        ours,
        model,
        KEY,
        peer=lambda: rng.negative_binomial(a, rate / (1 + rate)),
        **RANDOM,
    )


@case("Predictive tail of 30 trials", "plain")
def _(size, interface):
    (a, b), (part, options) = pair(size), some(size, 100_000)

    def scipy():
        return stats.betabinom.pmf(np.arange(4), 30, a[part, None], b[part, None]).sum(1)

    model = bj.BinomialModel(bj.Beta(a, b))
    return job(interface, lambda x: x.predictive(trials=30).cdf(3), model, peer=scipy, **options)


@case("Predictive tail of failures before 3 successes", "plain")
def _(size, interface):
    (a, b), (part, options) = pair(size, low=0.5, high=100), some(size, 100_000)

    def scipy():
        return stats.betanbinom.pmf(np.arange(4), 3, a[part, None], b[part, None]).sum(1)

    model = bj.NegativeBinomialModel(bj.Beta(a, b))
    return job(interface, lambda x: x.predictive(successes=3).cdf(3), model, peer=scipy, **options)


def lines(size):
    """Posteriors of regressions on 3 features, and a new row for each."""
    rng = generator()
    rows, features = rng.normal(size=(size, 4, 3)), rng.normal(size=(size, 3))
    precision = rows.mT @ rows + np.eye(3)
    return rng.normal(size=(size, 3)), precision, *pair(size, low=1.5, high=1e3), features


@case("Predictive density of a regression")
def _(size, interface):
    loc, precision, a, b, features = lines(size)
    covariance = np.linalg.inv(precision)

    def scipy():
        leverage = np.einsum("ni,nij,nj->n", features, covariance, features)
        return stats.t.logpdf(0.5, 2 * a, (features * loc).sum(1), np.sqrt(b / a * (1 + leverage)))

    def ours(model, features):
        return model.predictive(features=features).log_prob(0.5)

    model = bj.RegressionModel(bj.MultivariateNormalInverseGamma(loc, precision, a, b))
    return job(interface, ours, model, features, peer=scipy)


@case("Draws of normal vectors of 3")
def _(size, interface):
    (loc, precision, *_), rng = lines(size), generator()
    root = np.linalg.cholesky(np.linalg.inv(precision))

    def numpy():
        return loc + np.einsum("nij,nj->ni", root, rng.standard_normal((size, 3)))

    belief = bj.MultivariateNormal(loc, precision=precision)
    return job(interface, bj.MultivariateNormal.sample, belief, KEY, peer=numpy, **RANDOM)


@case("Variances of normal vectors of 3, from precisions", "plain")
def _(size, interface):
    loc, precision, *_ = lines(size)

    def ours():
        return bj.MultivariateNormal(loc, precision=precision).variance

    return job(interface, ours, peer=lambda: np.linalg.inv(precision).diagonal(0, 1, 2))
