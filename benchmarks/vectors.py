"""From rows to the posterior and the evidence of many multivariate normals or regressions."""

from functools import partial

import numpy as np
from scipy.special import gammaln, multigammaln

import bayesjax as bj
from benchmarks.data import MILLION, group_ids
from benchmarks.harness import Job

ROWS = 2 * MILLION
DF, KAPPA, A, B = 40.0, 0.5, 2.0, 3.0


def products_by_bincount(rows, ids, groups, centred):
    """Counts, means and summed products, with one `bincount` for each entry."""
    count, columns = np.bincount(ids, minlength=groups), np.ascontiguousarray(rows.T)
    size, mean = len(columns), None
    if centred:
        mean = np.array([np.bincount(ids, column, groups) / count for column in columns])
        columns, mean = columns - mean.take(ids, 1), mean.T
    products = np.empty((groups, size, size))
    for i, j in zip(*np.triu_indices(size), strict=True):
        products[:, i, j] = products[:, j, i] = np.bincount(ids, columns[i] * columns[j], groups)
    return count, mean, products


def products_by_sorting(rows, ids, groups, centred):
    """The same, with one matrix product for each group."""
    count = np.bincount(ids, minlength=groups)
    order = np.argsort(ids.astype(np.min_scalar_type(groups)), kind="stable")
    mean, products = np.empty((groups, rows.shape[1])), np.empty((groups, *rows.shape[1:] * 2))
    for group, members in enumerate(np.split(order, count.cumsum()[:-1])):
        own = rows.take(members, 0)
        if centred:
            mean[group] = own.mean(0)
            own -= mean[group]
        products[group] = own.T @ own
    return count, mean, products


def log_determinant(matrices):
    return 2 * np.log(np.linalg.cholesky(matrices).diagonal(0, 1, 2)).sum(1)


def both(model, *arguments, **options):
    stats = model.statistics(*arguments, **options)
    return model.update(stats).belief, model.log_evidence(stats)


def normal_vectors(groups: int, size: int) -> Job:
    rng, ids = np.random.default_rng(5), group_ids(ROWS, groups)
    x = rng.normal(size=(ROWS, size)) + rng.normal(size=(groups, size))[ids]
    model = bj.MultivariateNormalModel(bj.NormalInverseWishart(np.zeros(size), KAPPA, DF, 1.0))

    def numpy(reduce):
        count, mean, scale = reduce(x, ids, groups, centred=True)
        kappa, df = KAPPA + count, DF + count
        loc = mean * (count / kappa)[:, None]
        scale += np.eye(size) + KAPPA * loc[:, :, None] * mean[:, None]
        evidence = (
            multigammaln(df / 2, size)
            - multigammaln(DF / 2, size)
            - df / 2 * log_determinant(scale)
        )
        return (loc, kappa, df, scale), evidence + size / 2 * (
            np.log(KAPPA / kappa) - count * np.log(np.pi)
        )

    ours = partial(both, model, x, groups=ids, num_groups=groups)
    return Job(ours, peers(numpy, size), target=4 if size < 32 else 1, rtol=1e-9, atol=1e-9)


def regressions(groups: int, size: int) -> Job:
    rng, ids = np.random.default_rng(6), group_ids(ROWS, groups)
    rows = rng.normal(size=(ROWS, size + 1))
    rows[:, 0] = 1
    rows[:, -1] += (rows[:, :-1] * rng.normal(size=(groups, size))[ids]).sum(1)
    features, x = rows[:, :-1].copy(), rows[:, -1].copy()
    model = bj.RegressionModel(bj.MultivariateNormalInverseGamma(np.zeros(size), 1.0, A, B))

    def numpy(reduce):
        """By the normal equations, which are quicker than anything stable."""
        count, _, products = reduce(rows, ids, groups, centred=False)
        precision, target = products[:, :-1, :-1] + np.eye(size), products[:, :-1, -1:]
        loc = np.linalg.solve(precision, target)
        a, b = A + count / 2, B + (products[:, -1, -1] - (loc * target).sum((1, 2))) / 2
        evidence = gammaln(a) - gammaln(A) + A * np.log(B) - a * np.log(b)
        return (
            loc[..., 0],
            a,
            b,
            evidence - (log_determinant(precision) + count * np.log(2 * np.pi)) / 2,
        )

    def ours():
        belief, evidence = both(model, x, features=features, groups=ids, num_groups=groups)
        return belief.loc, belief.concentration, belief.scale, evidence

    return Job(ours, peers(numpy, size), target=4 if size < 32 else 1, rtol=1e-9, atol=1e-9)


def peers(numpy, size):
    """Each way of reducing the rows is many times slower where the other is used."""
    if size < 32:
        return {"NumPy, bincount": partial(numpy, products_by_bincount)}
    return {"NumPy, sorted": partial(numpy, products_by_sorting)}


JOBS = {
    "2M vectors of 4 into 100k groups, update and evidence": partial(normal_vectors, 100_000, 4),
    "2M vectors of 32 into 2,000 groups": partial(normal_vectors, 2000, 32),
    "2M rows into 100k regressions of 5 features": partial(regressions, 100_000, 5),
    "2M rows into 2,000 regressions of 32 features": partial(regressions, 2000, 32),
}
