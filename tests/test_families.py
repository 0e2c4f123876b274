"""Summaries of each family against SciPy, and against mpmath where SciPy's terms cancel."""

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import pytest
from scipy import integrate, special, stats

import bayesjax as bj
from tests import oracles
from tests.catalogue import assert_trees_close
from tests.oracles import exact

NAN, INF = np.nan, np.inf
SCALAR = [
    (bj.Beta(2.5, 4.0), stats.beta(2.5, 4.0), bj.Beta(1.0, 0.7)),
    (bj.Gamma(3.5, 2.0), stats.gamma(3.5, scale=0.5), bj.Gamma(0.8, 0.3)),
    (bj.Normal(0.4, 1.7), stats.norm(0.4, 1.7), bj.Normal(-1.0, 0.6)),
]


@pytest.mark.slow
@pytest.mark.parametrize(("belief", "scipy", "other"), SCALAR, ids=["beta", "gamma", "normal"])
def test_scalar_families_match_scipy(belief, scipy, other):
    summaries = belief.mean, belief.variance, belief.entropy()
    assert_trees_close(summaries, (scipy.mean(), scipy.var(), scipy.entropy()))
    grid = np.array([-INF, -1.0, 0.0, 0.2, 0.9, 1.0, 7.0])
    np.testing.assert_allclose(belief.log_prob(grid), scipy.logpdf(grid), rtol=1e-12)
    assert belief.log_prob(INF) == -INF
    assert jax.grad(belief.log_prob)(belief.mode) == pytest.approx(0, abs=1e-12)
    divergence = scipy.expect(lambda t: scipy.logpdf(t) - other.log_prob(t), epsabs=1e-11)
    assert belief.kl_divergence(other) == pytest.approx(divergence, rel=1e-8)
    assert belief.kl_divergence(belief) == 0


def test_dirichlet_matches_scipy():
    alpha, point = np.array([1.5, 3.0, 2.0]), np.array([0.2, 0.5, 0.3])
    belief, scipy = bj.Dirichlet(alpha), stats.dirichlet(alpha)
    assert_trees_close(
        (belief.mean, belief.variance, belief.entropy(), belief.log_prob(point)),
        (scipy.mean(), scipy.var(), scipy.entropy(), scipy.logpdf(point)),
    )
    assert (belief.log_prob([[0.5, 0.5, 0.5], [1.2, -0.2, 0.0]]) == -INF).all()


def test_normal_inverse_gamma_matches_its_factors():
    def log_density(fields, mean, variance):
        loc, kappa, a, b = fields
        conditional = stats.norm.logpdf(mean, loc, np.sqrt(variance / kappa))
        return conditional + stats.invgamma.logpdf(variance, a, scale=b)

    def expectation(function):
        z, w = np.polynomial.hermite_e.hermegauss(5)

        def given(v):
            inner = w @ function(0.5 + z * np.sqrt(v / 2), v) / w.sum()
            return inner * stats.invgamma.pdf(v, 4.0, scale=3.0)

        return integrate.quad(given, 0, INF, epsabs=1e-12)[0]

    fields, other = (0.5, 2.0, 4.0, 3.0), (-1.0, 0.5, 1.5, 2.0)
    belief, noise = bj.NormalInverseGamma(*fields), stats.invgamma(4.0, scale=3.0)
    assert_trees_close(belief.mean, (0.5, noise.mean()))
    assert_trees_close(belief.variance, (stats.t(8, 0.5, np.sqrt(3 / 8)).var(), noise.var()))
    assert_trees_close(belief.log_prob((0.1, 0.7)), log_density(fields, 0.1, 0.7))
    assert (belief.log_prob((0.0, [-1.0, 0.0, INF])) == -INF).all()
    assert_trees_close(jax.grad(belief.log_prob)(belief.mode), (0, 0), atol=1e-12)
    entropy = -expectation(lambda m, v: log_density(fields, m, v))
    cross_entropy = -expectation(lambda m, v: log_density(other, m, v))
    assert belief.entropy() == pytest.approx(entropy, rel=1e-9)
    divergence = belief.kl_divergence(bj.NormalInverseGamma(*other))
    assert divergence == pytest.approx(cross_entropy - entropy, rel=1e-9)


def test_moments_that_do_not_exist():
    belief = bj.NormalInverseGamma(1.0, 1.0, [0.5, 1.0, 2.0], 1.0)
    np.testing.assert_array_equal(belief.mean, [[NAN, 1, 1], [INF, INF, 1]])
    np.testing.assert_array_equal(belief.variance, [[NAN, INF, 1], [INF, INF, INF]])


def test_modes_on_the_boundary_and_undefined():
    beta = bj.Beta([1, 0.5, 0.5, 3, 1, 2, 1, 0.5], [5, 2, 1, 1, 0.5, 0.3, 1, 0.5])
    np.testing.assert_array_equal(beta.mode, [0, 0, 0, 1, 1, 1, NAN, NAN])
    np.testing.assert_array_equal(bj.Gamma([0.5, 1, 3], 2).mode, [0, 0, 1])
    dirichlet = bj.Dirichlet([[1, 2, 4], [0.5, 3, 3], [1, 1, 1], [0.5, 0.5, 0.5]])
    np.testing.assert_array_equal(
        dirichlet.mode, [[0, 0.25, 0.75], [0, 0.5, 0.5], *[[NAN] * 3] * 2]
    )


def test_densities_at_the_edge():
    np.testing.assert_allclose(bj.Beta([1, 2, 0.5], 5).log_prob(0), [np.log(5), -INF, INF])
    np.testing.assert_allclose(bj.Beta(5, 1).log_prob(1), np.log(5))
    np.testing.assert_allclose(bj.Gamma([1, 2, 0.5], 3).log_prob(0), [np.log(3), -INF, INF])
    np.testing.assert_allclose(bj.Dirichlet([1, 1, 1]).log_prob([0, 0, 1]), np.log(2))


def test_slopes_at_the_edge_and_densities_close_to_it():
    assert jax.grad(bj.Beta(1, 5).log_prob)(0.0) == pytest.approx(-4)
    assert jax.grad(bj.Gamma(1, 5).log_prob)(0.0) == pytest.approx(-5)
    expected = -0.999 * np.log(1e-306) - special.betaln(1e-3, 1e-3)
    assert_trees_close(bj.Beta(1e-3, 1e-3).log_prob(1e-306), expected)


def test_log_normalizers():
    assert_trees_close(bj.Beta(2.5, 4).log_normalizer(), special.betaln(2.5, 4))
    assert_trees_close(bj.Gamma(2.5, 4).log_normalizer(), special.gammaln(2.5) - 2.5 * np.log(4))
    assert_trees_close(bj.Normal(3, 2).log_normalizer(), np.log(8 * np.pi) / 2 + 9 / 8)
    expected = special.gammaln(2.5) - 2.5 * np.log(4) + np.log(2 * np.pi / 3) / 2
    assert_trees_close(bj.NormalInverseGamma(1, 3, 2.5, 4).log_normalizer(), expected)


def test_hessian_of_log_beta():
    hessian = jax.hessian(lambda v: bj.Beta(v[0], v[1]).log_normalizer())(jnp.array([10.0, 10.0]))
    own, shared = special.polygamma(1, [10, 20])
    assert_trees_close(hessian[0], np.array([own - shared, -shared]))


def test_the_default_change_is_a_difference_of_log_normalizers():
    belief, increment = bj.Gamma(2.0, 3.0), (jnp.array(4.0), jnp.array(1.5))
    default = bj.Family.log_normalizer_change(belief, increment)
    assert_trees_close(default, belief.log_normalizer_change(increment))


def close(expected):
    return pytest.approx(float(expected), rel=1e-11, abs=1e-11)


@pytest.mark.parametrize(
    "alpha", [(1e-3, 2e-3, 1e-3), (1e15, 1, 2), (3e14, 5e14, 2e14), (1e-3, 1e8, 7)], ids=str
)
def test_extreme_dirichlets_match_mpmath(alpha):
    belief, other = bj.Dirichlet(alpha), bj.Dirichlet([2.0, 1.0, 0.5])
    a, c = exact(*alpha), exact(2.0, 1.0, 0.5)
    total = mp.fsum(a)
    mean_logs = [mp.digamma(part) - mp.digamma(total) for part in a]

    def mean_log_density(b):
        return mp.fdot([part - 1 for part in b], mean_logs) - oracles.log_beta(b)

    assert belief.log_normalizer() == close(oracles.log_beta(a))
    assert belief.entropy() == close(-mean_log_density(a))
    assert belief.kl_divergence(other) == close(mean_log_density(a) - mean_log_density(c))
    variance = a[0] * (total - a[0]) / total**2 / (total + 1)
    assert belief.variance[0] == pytest.approx(float(variance), rel=1e-14, abs=0)


@pytest.mark.parametrize("size", [1e-3, 1e4, 1e15])
def test_extreme_betas_and_gammas_match_mpmath(size):
    a, b, x = exact(size, 3 * size, 0.25)
    beta = (a - 1) * mp.log(x) + (b - 1) * mp.log(1 - x) - oracles.log_beta([a, b])
    assert bj.Beta(size, 3 * size).log_prob(0.25) == close(beta)
    belief, b = bj.Gamma(size, 4 * size), 4 * a
    log_normalizer = mp.loggamma(a) - a * mp.log(b)
    assert belief.log_prob(0.25) == close((a - 1) * mp.log(x) - b * x - log_normalizer)
    mean_log = mp.digamma(a) - mp.log(b)
    assert belief.entropy() == close(log_normalizer + a - (a - 1) * mean_log)
    divergence = -a * mean_log + a + mp.loggamma(2 * a) - 2 * a * mp.log(2 * b) - log_normalizer
    assert belief.kl_divergence(bj.Gamma(2 * size, 8 * size)) == close(divergence)


def test_values_broadcast_against_the_batch():
    grid = np.linspace(0.1, 0.9, 5)[:, None]
    assert_trees_close(bj.Beta([1, 2], 3).log_prob(grid), stats.beta([1, 2], 3).logpdf(grid))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: bj.Beta([1, 0], 1), ValueError, r"alpha must be positive.*alpha\[1\] = 0"),
        (lambda: bj.Gamma(1, INF), ValueError, "rate must be positive and finite"),
        (lambda: bj.Normal(NAN, 1), ValueError, "loc must be finite"),
        (lambda: bj.Normal(0, 1e200), ValueError, "finite, non-zero square"),
        (lambda: bj.Normal("0", 1), TypeError, "loc must hold real numbers"),
        (lambda: bj.Beta([1, 1], [1, 1, 1]), ValueError, "do not broadcast"),
        (lambda: bj.Dirichlet(1.0), ValueError, "last axis"),
        (lambda: bj.Beta(1, 1).log_prob(NAN), ValueError, "value must be a number"),
        (lambda: bj.Dirichlet([1, 1]).log_prob([1.0]), ValueError, "must end in shape"),
        (lambda: bj.NormalInverseGamma(0, 1, 1, 1).log_prob(1.0), TypeError, "pair"),
        (lambda: bj.Beta(1, 1).kl_divergence(bj.Gamma(1, 1)), TypeError, "must be a Beta"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_bad_traced_field_spoils_its_whole_element():
    belief = jax.jit(bj.Normal)(np.zeros(2), np.array([1.0, -1.0]))
    np.testing.assert_array_equal(belief.mean, [0, NAN])
    assert np.isnan(jax.jit(lambda a: bj.Beta(a, 2.0).mode)(-1.0))


def test_a_mode_on_the_boundary_has_a_gradient_of_zero():
    slopes = jax.grad(lambda belief: belief.mode.sum())(bj.Beta([1, 0.5, 3], [0.5, 1, 0.5]))
    np.testing.assert_allclose(jax.tree.leaves(slopes), 0, atol=1e-15)


def test_one_spoiled_belief_does_not_stop_the_rest_from_entering_numpyro():
    beliefs = jax.jit(lambda a: bj.Gamma(a, 1.0))(np.array([1.0, -1.0]))
    np.testing.assert_array_equal(beliefs.to_numpyro().mean, [1, np.nan])
