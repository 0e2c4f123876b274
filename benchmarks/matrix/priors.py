"""Priors from intervals, mixtures, and the priors that need quadrature."""

import numpy as np
from scipy import special, stats

import bayesjax as bj
from benchmarks.matrix.cases import KEY, RANDOM, case, counts, extreme, generator, job, some

WEIGHTS, ALPHA, BETA = np.array([0.7, 0.3]), np.array([2.0, 30.0]), np.array([20.0, 40.0])
MIXED = bj.BinomialModel(bj.Mixture(WEIGHTS, bj.Beta(ALPHA, BETA)))


@case("`Beta.from_interval`", "plain")
def _(size, interface):
    """The peer takes Newton steps in the logs, from the Beta of a normal's moments."""
    (part, options), a = some(size, 5000), extreme((2, size), low=2, high=1e4)
    ends = np.array(bj.Beta(*a).interval())

    def scipy():
        def miss(logs):
            tails = special.betainc(*np.exp(logs), ends[:, part])
            return special.ndtri(tails) - special.ndtri([[0.025], [0.975]])

        low, high = special.logit(ends[:, part])
        logs = np.log((1 + np.exp([(low + high) / 2, -(low + high) / 2])) * (4 / (high - low)) ** 2)
        while abs(error := miss(logs)).max() > 1e-7:
            slopes = np.array([miss(logs + 1e-6 * step[:, None]) - error for step in np.eye(2)])
            logs -= np.linalg.solve(slopes.T * 1e6, error.T[..., None])[..., 0].T
        return tuple(np.exp(logs))

    return job(interface, bj.Beta.from_interval, *ends, peer=scipy, **options)


def mixed_posterior(x, trials):
    a, b = ALPHA + x[:, None], BETA + (trials - x)[:, None]
    logs = np.log(WEIGHTS) + special.betaln(a, b) - special.betaln(ALPHA, BETA)
    return special.softmax(logs, 1), a, b


@case("Mixture: update and mean")
def _(size, interface):
    x, trials = counts(size)

    def ours(x, trials):
        return MIXED.condition(x, trials=trials, axis=()).belief.mean

    def scipy():
        weights, a, b = mixed_posterior(x, trials)
        return (weights * a / (a + b)).sum(1)

    return job(interface, ours, x, trials, peer=scipy)


@case("Mixture: a quantile", "plain")
def _(size, interface):
    """The peer bisects between the components' own quantiles."""
    (x, trials), (part, options) = counts(size), some(size, 20_000)
    weights, a, b = mixed_posterior(x[part], trials[part])

    def scipy():
        low, high = np.sort(special.betaincinv(a, b, 0.9), 1).T
        for _ in range(22):
            middle = (low + high) / 2
            short = (weights * special.betainc(a, b, middle[:, None])).sum(1) < 0.9
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return (low + high) / 2

    belief = MIXED.condition(x, trials=trials, axis=()).belief
    return job(interface, bj.Mixture.quantile, belief, 0.9, peer=scipy, **options)


@case("Mixture: predictive tail of 30 trials", "plain")
def _(size, interface):
    (x, trials), (part, options) = counts(size), some(size, 100_000)
    weights, a, b = mixed_posterior(x[part], trials[part])

    def scipy():
        each = stats.betabinom.pmf(np.arange(4), 30, a[..., None], b[..., None])
        return (weights * each.sum(2)).sum(1)

    model = MIXED.condition(x, trials=trials, axis=())
    return job(interface, lambda x: x.predictive(trials=30).cdf(3), model, peer=scipy, **options)


@case("Mixture: draws")
def _(size, interface):
    (x, trials), rng = counts(size), generator()
    weights, a, b = mixed_posterior(x, trials)

    def numpy():
        first = rng.random(size) < weights[:, 0]
        return rng.beta(np.where(first, *a.T), np.where(first, *b.T))

    belief = MIXED.condition(x, trials=trials, axis=()).belief
    return job(interface, bj.Mixture.sample, belief, KEY, peer=numpy, **RANDOM)


def shape_normalisers(shape, strength):
    """The trapezoid rule in NumPy, on a grid about each known peak, to nine digits."""
    spread = (strength * special.polygamma(1, shape)) ** -0.5 / shape
    logs = np.log(shape)[:, None] + spread[:, None] * np.linspace(-16, 8, 49)
    theta = np.exp(logs)
    heights = (
        strength[:, None] * (theta * special.digamma(shape)[:, None] - special.gammaln(theta))
        + logs
    )
    return special.logsumexp(heights, 1) + np.log(spread / 2)


@case("Normaliser by quadrature", "plain")
def _(size, interface):
    (part, options), shape = some(size, 10_000), extreme(size, 0, 1, 9)
    strength = extreme(size, 1, 5, 500)
    belief = bj.GammaShapeConjugate.from_mode(shape, strength)

    def numpy():
        return shape_normalisers(shape[part], strength[part])

    return job(interface, bj.GammaShapeConjugate.log_normalizer, belief, peer=numpy, **options)
