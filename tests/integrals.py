"""Quadrature rules for every prior, from SciPy's densities and none of this library's."""

import functools

import jax
import numpy as np
from scipy import special, stats

import bayesjax as bj
from tests.catalogue import Rayleigh, normal_vector

LOG_PARTITIONS = {
    Rayleigh: lambda theta: -np.log(theta),
    bj.GammaShapeConjugate: special.gammaln,
    bj.VonMisesConjugate: lambda theta: theta + np.log(special.i0e(theta)),
    bj.GammaConjugate: lambda theta: (
        special.gammaln(theta[:, 0]) - theta[:, 0] * np.log(theta[:, 1])
    ),
    bj.BetaConjugate: lambda theta: special.betaln(*theta.T),
}


def _line(low, high, count):
    """The trapezoid rule, for a function that has died away at both ends."""
    return np.linspace(low, high, count), np.full(count, (high - low) / (count - 1))


def _half_line(low, high, count):
    logs, weights = _line(low, high, count)
    return np.exp(logs), weights * np.exp(logs)


def _product(*rules):
    """Every combination of the rules' nodes, and its weight."""
    picks = np.indices([len(weights) for _, weights in rules]).reshape(len(rules), -1)
    chosen = [
        jax.tree.map(lambda x, at=at: x[at], rule) for rule, at in zip(rules, picks, strict=True)
    ]
    return [nodes for nodes, _ in chosen], functools.reduce(
        np.multiply, [weights for _, weights in chosen]
    )


def _scores(count, size=None):
    """For a standard normal number, or vector."""
    nodes, weights = special.roots_hermitenorm(count)
    if size is None:
        return nodes, weights / weights.sum()
    columns, weights = _product(*[_scores(count)] * size)
    return np.stack(columns, -1), weights


def _matrices(distribution, count):
    """Over the Cholesky factor of a 2-by-2 matrix."""
    (a, c), b = np.log(distribution.mean().diagonal()) / 2, distribution.mean()[0, 1]
    sides = [_half_line(centre - 2.7, centre + 2.7, count) for centre in (a, c)]
    spread, weights = _line(-2.5, 2.5, count)
    slope = (
        b / np.exp(2 * a) + np.exp(c - a) * np.sinh(2 * spread) / 3,
        weights * np.exp(c - a) * np.cosh(2 * spread) * 2 / 3,
    )
    (first, second, slopes), weights = _product(*sides, slope)
    roots = np.array([[first, 0 * first], [slopes * first, second]]).transpose(2, 0, 1)
    matrices = roots @ roots.mT
    df, log_determinant = distribution.df, 2 * np.log(first * second)
    if isinstance(distribution, type(stats.wishart(2, 1))):
        kernel = (df - 3) * log_determinant - np.einsum(
            "ij,nij", np.linalg.inv(distribution.scale), matrices
        )
    else:
        inverses = np.linalg.inv(roots)
        kernel = -(df + 3) * log_determinant - np.einsum(
            "ij,nij", distribution.scale, inverses.mT @ inverses
        )
    masses = weights * 4 * first**3 * second * np.exp((kernel - kernel.max()) / 2)
    masses *= distribution.pdf(matrices[kernel.argmax()])
    return matrices[masses > 1e-15], masses[masses > 1e-15]


def prior_rule(belief, corner=0.0):
    """Parameters and their probabilities. The likelihood is 0 below `corner`, if it has one."""
    fields = [
        np.asarray(value)[()] for value in vars(belief).values() if not isinstance(value, bj.Family)
    ]
    match belief:
        case bj.Beta():
            logits, weights = _line(-35, 30, 400)
            p = special.expit(logits)
            return p, weights * p * (1 - p) * stats.beta.pdf(p, *fields)
        case bj.Gamma() | bj.InverseGamma():
            x, weights = _half_line(-25, 25, 500)
            peer = (
                stats.gamma(fields[0], scale=1 / fields[1])
                if type(belief) is bj.Gamma
                else stats.invgamma(fields[0], scale=fields[1])
            )
            return x, weights * peer.pdf(x)
        case bj.Normal():
            x, weights = _line(-25, 25, 500)
            return x, weights * stats.norm.pdf(x, *fields)
        case bj.VonMises():
            x = np.arange(100) * np.pi / 50
            return x, stats.vonmises.pdf(x, fields[1], fields[0]) * np.pi / 50
        case bj.Pareto():
            x, weights = _half_line(-30, 10, 200)
            x += max(corner, fields[1])
            return x, weights * stats.pareto.pdf(x, fields[0], scale=fields[1])
        case bj.Dirichlet():
            a = fields[0]
            (first, second), weights = _product(
                prior_rule(bj.Beta(a[0], a[1:].sum())), prior_rule(bj.Beta(*a[1:]))
            )
            return np.stack([first, (1 - first) * second, (1 - first) * (1 - second)], -1), weights
        case bj.Mixture():
            rules = [prior_rule(part) for part in belief.components]
            return rules[0][0], np.asarray(belief.weights) @ [weights for _, weights in rules]
        case bj.HurdleBelief():
            nodes, weights = special.roots_sh_jacobi(
                8, belief.probability.strength - 1, belief.probability.alpha
            )
            parts, weights = _product((nodes, weights / weights.sum()), prior_rule(belief.amount))
            return tuple(parts), weights
        case bj.NormalInverseGamma() | bj.MultivariateNormalInverseGamma():
            loc, spread, a, b = fields
            noise, weights = _half_line(-5, 9, 60)
            noise = noise, weights * stats.invgamma.pdf(noise, a, scale=b)
            (scores, variance), weights = _product(
                _scores(130, loc.size if loc.ndim else None), noise
            )
            kept = weights > 1e-20
            scores, variance, weights = scores[kept], variance[kept], weights[kept]
            if not loc.ndim:
                return (loc + scores * np.sqrt(variance / spread), variance), weights
            return (
                loc + np.sqrt(variance)[:, None] * scores @ np.linalg.inv(spread).T,
                variance,
            ), weights
        case bj.MultivariateNormal():
            scores, weights = _scores(200, 2)
            return fields[0] + scores @ np.linalg.inv(fields[1]).T, weights
        case bj.Wishart():
            return _matrices(stats.wishart(fields[0], np.linalg.inv(fields[1])), 55)
        case bj.InverseWishart():
            return _matrices(stats.invwishart(*fields), 55)
        case bj.NormalInverseWishart():
            loc, kappa, df, scale = fields
            covariances, weights = _matrices(stats.invwishart(df, scale), 34)
            rules = (covariances[weights > 1e-11], weights[weights > 1e-11]), _scores(9, 2)
            (covariances, scores), weights = _product(*rules)
            # The scores are spread about the data, whose density they would otherwise miss.
            middle, narrower = np.array([0.6, -0.3]), covariances / (kappa + 4)
            means = middle + np.einsum("nij,nj->ni", np.linalg.cholesky(narrower), scores)
            ratio = normal_vector(means, loc, covariances / kappa) - normal_vector(
                means, middle, narrower
            )
            return (means, covariances), weights * np.exp(ratio)
    strength, moments = fields
    theta, weights = _half_line(-12, 6, 300) if moments.ndim else _half_line(-30, 6, 500)
    if moments.ndim:
        columns, weights = _product(*[(theta, weights)] * 2)
        theta = np.stack(columns, -1)
    masses = weights * np.exp(
        strength * (np.dot(theta, moments) - LOG_PARTITIONS[type(belief)](theta))
    )
    return theta, masses / masses.sum()
