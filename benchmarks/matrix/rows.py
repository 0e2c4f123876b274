"""From rows to posteriors, and arithmetic on statistics."""

import numpy as np
import numpyro.distributions as dist
from scipy.special import betaln, gammaln

import bayesjax as bj
from benchmarks.matrix.cases import ROWS_EACH, case, counts, extreme, generator, job, keys
from benchmarks.vectors import products_by_bincount

BERNOULLI, BINOMIAL = bj.BernoulliModel(bj.Beta(2, 5)), bj.BinomialModel(bj.Beta(2, 5))
POISSON, NORMAL = bj.PoissonModel(bj.Gamma(2, 5)), bj.NormalModel(bj.NormalInverseGamma(0, 1, 2, 3))


def normal_posterior(count, mean, m2):
    share = count / (1 + count)
    return share * mean, 1 + count, 2 + count / 2, 3 + (m2 + share * mean**2) / 2


def grouped(model, size):
    return lambda x, ids, columns: model.condition(x, groups=ids, num_groups=size, **columns)


@case("Bernoulli rows: int8, Zipf keys")
def _(size, interface):
    ids = keys(size, "zipf")
    x = (generator().random(len(ids)) < 0.1).astype(np.int8)

    def numpy():
        found = np.bincount(2 * ids + x, minlength=2 * size)
        return 2.0 + found[1::2], 5.0 + found[::2]

    return job(interface, grouped(BERNOULLI, size), x, ids, {}, peer=numpy)


@case("Poisson rows: float32 exposure, mask, sorted keys")
def _(size, interface):
    ids, rng = keys(size, "sorted"), generator()
    exposure, mask = rng.lognormal(size=len(ids)).astype(np.float32), rng.random(len(ids)) < 0.9
    x = rng.poisson(exposure).astype(np.int32)

    def numpy():
        return 2 + np.bincount(ids, x * mask, size), 5 + np.bincount(ids, exposure * mask, size)

    columns = {"exposure": exposure, "mask": mask}
    return job(interface, grouped(POISSON, size), x, ids, columns, peer=numpy)


@case("Normal rows: float32, weights, Zipf keys")
def _(size, interface):
    ids, rng = keys(size, "zipf"), generator()
    x, weights = rng.normal(50, 4, len(ids)).astype(np.float32), rng.uniform(0.1, 2, len(ids))

    def numpy():
        count = np.bincount(ids, weights, size)
        mean = np.bincount(ids, weights * x, size) / count
        return normal_posterior(count, mean, np.bincount(ids, weights * (x - mean[ids]) ** 2, size))

    return job(interface, grouped(NORMAL, size), x, ids, {"weights": weights}, peer=numpy)


@case("Rows of 5 labels: uint8")
def _(size, interface):
    ids, model = keys(size, "even"), bj.CategoricalModel(bj.Dirichlet(np.ones(5)))
    x = generator().integers(0, 5, len(ids), np.uint8)

    def numpy():
        return 1.0 + np.bincount(5 * ids + x, minlength=5 * size).reshape(size, 5)

    return job(interface, grouped(model, size), x, ids, {}, peer=numpy)


@case("Rows of vectors of 3")
def _(size, interface):
    ids, model = keys(size, "even"), bj.NormalInverseWishart(np.zeros(3), 1, 5, 1)
    x = generator().normal(size=(len(ids), 3))

    def numpy():
        count, mean, m2 = products_by_bincount(x, ids, size, centred=True)
        loc = mean * (count / (1 + count))[:, None]
        return loc, 1 + count, 5 + count, m2 + np.eye(3) + loc[:, :, None] * mean[:, None]

    return job(interface, grouped(bj.MultivariateNormalModel(model), size), x, ids, {}, peer=numpy)


@case("Rows of regressions on 2 features")
def _(size, interface):
    ids, prior = keys(size, "even"), bj.MultivariateNormalInverseGamma(np.zeros(2), 1, 2, 3)
    rows = generator().normal(size=(len(ids), 3))
    columns, condition = {"features": rows[:, :2].copy()}, grouped(bj.RegressionModel(prior), size)

    def numpy():
        _, _, products = products_by_bincount(rows, ids, size, centred=False)
        loc = np.linalg.solve(products[:, :2, :2] + np.eye(2), products[:, :2, 2:])[..., 0]
        return loc, 3 + (products[:, 2, 2] - (loc * products[:, :2, 2]).sum(1)) / 2

    def digest(found):
        return found if isinstance(found, tuple) else (found.belief.loc, found.belief.scale)

    return job(interface, condition, rows[:, 2].copy(), ids, columns, peer=numpy, digest=digest)


@case("Bernoulli rows: `axis=0`")
def _(size, interface):
    x = generator().random((ROWS_EACH, size)) < 0.1

    def numpy():
        successes = x.sum(0)
        return 2.0 + successes, 5.0 + ROWS_EACH - successes

    return job(interface, lambda x: BERNOULLI.condition(x, axis=0), x, peer=numpy)


@case("Normal rows: `axis=1`")
def _(size, interface):
    x = generator().normal(50, 4, (size, ROWS_EACH))

    def numpy():
        mean = x.mean(1)
        m2 = ((x - mean[:, None]) ** 2).sum(1)
        return normal_posterior(np.full(size, 1.0 * ROWS_EACH), mean, m2)

    return job(interface, lambda x: NORMAL.condition(x, axis=1), x, peer=numpy)


@case("Counts: int32, `axis=()`")
def _(size, interface):
    x, trials = counts(size)

    def ours(x, trials):
        return BINOMIAL.condition(x, trials=trials, axis=())

    return job(interface, ours, x, trials, peer=lambda: (2.0 + x, 5.0 + (trials - x)))


@case("`expected_statistics` of normals")
def _(size, interface):
    loc, scale, count = generator().normal(size=size), extreme(size), counts(size)[1]

    def ours(observed, count):
        return NORMAL.update(NORMAL.expected_statistics(observed, count=count))

    def numpy():
        return normal_posterior(count * 1.0, loc, count * scale**2)

    return job(interface, ours, dist.Normal(loc, scale), count, peer=numpy)


@case("`expected_statistics` of Poissons, by a sum", "plain")
def _(size, interface):
    rate = extreme(size, high=5)

    def ours(observed):
        return POISSON.expected_statistics(observed, count=1).log_base

    def scipy():
        x, term, total = np.arange(32), np.exp(-rate), np.zeros(size)
        for k, log_factorial in zip(x, gammaln(x + 1), strict=True):
            total, term = total - term * log_factorial, term * rate / (k + 1)
        return total

    return job(interface, ours, dist.Poisson(rate), peer=scipy)


def moments(size, seed):
    stats = NORMAL.statistics(generator(seed).normal(50, 4, (size, 3)), axis=1)
    return stats, [np.array(part) for part in (stats.count, stats.mean, stats.m2)]


@case("Forget, merge and update")
def _(size, interface):
    (old, (n, mean, m2)), (new, (k, other, other_m2)) = moments(size, 0), moments(size, 1)

    def numpy():
        count, gap = 0.9 * n + k, other - mean
        step = gap * k / count
        return normal_posterior(count, mean + step, 0.9 * m2 + other_m2 + 0.9 * n * step * gap)

    return job(interface, lambda a, b: NORMAL.update(a.scale(0.9) + b), old, new, peer=numpy)


@case("Index posteriors")
def _(size, interface):
    a, b, at = extreme(size, 0), extreme(size, 1), generator().integers(0, size, size)
    return job(interface, lambda x, at: x[at], bj.Beta(a, b), at, peer=lambda: (a[at], b[at]))


@case("Binomial evidence")
def _(size, interface):
    x, n = counts(size)

    def ours(x, n):
        return BINOMIAL.log_evidence(BINOMIAL.statistics(x, trials=n, axis=()))

    def scipy():
        return betaln(2 + x, 5 + n - x) - betaln(2, 5) - betaln(x + 1, n - x + 1) - np.log(n + 1)

    return job(interface, ours, x, n, peer=scipy)


@case("Normal evidence")
def _(size, interface):
    stats, parts = moments(size, 0)

    def scipy():
        _, kappa, a, b = normal_posterior(*parts)
        return (
            gammaln(a)
            + 2 * np.log(3)
            - a * np.log(b)
            - (np.log(kappa) + parts[0] * np.log(2 * np.pi)) / 2
        )

    return job(interface, NORMAL.log_evidence, stats, peer=scipy)


@case("Multinomial evidence, 5 labels")
def _(size, interface):
    n, model = counts(size)[1], bj.MultinomialModel(bj.Dirichlet(np.full(5, 0.5)))
    x = generator().multinomial(n, [0.5, 0.2, 0.2, 0.09, 0.01])

    def scipy():
        each = (gammaln(x + 0.5) - gammaln(x + 1)).sum(1) - 5 * gammaln(0.5)
        return each + gammaln(n + 1) - gammaln(n + 2.5) + gammaln(2.5)

    return job(interface, lambda x: model.log_evidence(model.statistics(x, axis=())), x, peer=scipy)
