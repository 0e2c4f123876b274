"""Draws from beliefs, and beliefs as NumPyro distributions."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.distributions.transforms import biject_to
from numpyro.infer import MCMC, NUTS
from scipy import special, stats

import bayesjax as bj
from tests.catalogue import assert_trees_close

KEY, DRAWS = jax.random.key(0), 100_000
CONCENTRATIONS = np.array([0.01, 0.1, 0.5, 1.0, 2.5, 40.0, 1e4, 1e10])


def assert_uniform(ranks):
    """Kolmogorov–Smirnov on each column, and the frequency of each 0.1% tail."""
    for column in np.reshape(ranks, (DRAWS, -1)).T:
        assert stats.kstest(column, "uniform").pvalue > 1e-4
        for count in ((column < 1e-3).sum(), (column > 1 - 1e-3).sum()):
            assert stats.binomtest(int(count), DRAWS, 1e-3).pvalue > 1e-4


def beta_ranks(a, b, logit):
    """SciPy's cdf from the nearer end, and its leading power where the value underflows."""
    a, b, t = np.where(logit < 0, a, b), np.where(logit < 0, b, a), -abs(logit)
    power = np.exp(
        a * np.minimum(t, -200) - np.log(a) - special.betaln(a, b), where=t < -200, out=0 * t
    )
    tail = np.where(t < -200, power, special.betainc(a, b, special.expit(t)))
    return np.where(logit < 0, tail, 1 - tail)


@pytest.mark.slow
def test_gamma_draws_and_their_logs():
    a, belief = CONCENTRATIONS, bj.Gamma(CONCENTRATIONS, 3.0)
    logs = np.asarray(belief.sample_log(KEY, DRAWS))
    assert np.isfinite(logs).all()
    unit = logs + np.log(3.0)
    power = np.exp(a * np.minimum(unit, -200) - special.gammaln(a + 1))
    assert_uniform(np.where(unit < -200, power, special.gammainc(a, np.exp(unit))))
    np.testing.assert_allclose(belief.sample(KEY, DRAWS), np.exp(logs), rtol=1e-12, atol=1e-300)


@pytest.mark.slow
def test_beta_draws_their_logs_and_their_logits():
    a, b = CONCENTRATIONS, np.array([0.01, 1e10, 0.5, 1.0, 0.05, 3.0, 1e5, 40.0])
    belief = bj.Beta(a, b)
    logits = np.asarray(belief.sample_logit(KEY, DRAWS))
    assert_uniform(beta_ranks(a, b, logits))
    assert_trees_close(belief.sample(KEY, DRAWS), special.expit(logits), 1e-12, 1e-300)
    assert_trees_close(belief.sample_log(KEY, DRAWS), special.log_expit(logits), 1e-12, 1e-300)


@pytest.mark.slow
def test_dirichlet_draws_have_finite_logs_at_tiny_concentrations():
    a = np.array([[1e-3, 1e-3, 1e-3], [0.5, 2.0, 30.0]])
    logs = np.asarray(bj.Dirichlet(a).sample_log(KEY, DRAWS))
    assert np.isfinite(logs).all()
    logit = logs[..., 0] - np.logaddexp(logs[..., 1], logs[..., 2])
    assert_uniform(beta_ranks(a[:, 0], a[:, 1:].sum(-1), logit))
    assert_trees_close(bj.Dirichlet(a).sample(KEY, DRAWS), np.exp(logs), 1e-12, 1e-300)


@pytest.mark.slow
def test_normal_student_and_joint_draws():
    assert_uniform(stats.norm(1e9, 2).cdf(bj.Normal(1e9, 2.0).sample(KEY, DRAWS)))
    df = np.array([0.2, 3.0, 1e10])
    assert_uniform(stats.t(df, 1, 2).cdf(bj.StudentT(df, 1.0, 2.0).sample(KEY, DRAWS)))
    loc, variance = bj.NormalInverseGamma(1.0, 2.0, 0.7, 4.0).sample(KEY, DRAWS)
    assert_uniform(stats.invgamma(0.7, scale=4).cdf(variance))
    assert_uniform(stats.norm(1, np.sqrt(variance / 2)).cdf(loc))


@pytest.mark.slow
def test_draws_are_reparameterised():
    """Each draw moves as the quantile of its rank does, so mean gradients are the mean's."""
    a = np.array([0.1, 1.0, 30.0, 1e6])
    draws, slopes = jax.jvp(lambda a: bj.Gamma(a, 1.0).sample(KEY, 50), (a,), (np.ones(4),))
    rank, step = special.gammainc(a, draws), 1e-5 * a
    moved = special.gammaincinv(a + step, rank) - special.gammaincinv(a - step, rank)
    np.testing.assert_allclose(slopes, moved / (2 * step), rtol=1e-6)

    belief = bj.Beta(0.7, 3.0)
    found = jax.grad(lambda belief: belief.sample(KEY, DRAWS).mean())(belief)
    assert_trees_close(found, jax.grad(lambda belief: belief.mean)(belief), rtol=0.01)


def test_keys_shapes_and_transformations():
    belief, keys = bj.Gamma([1.0, 2.0], 1.0), jax.random.split(KEY, 3)
    assert_trees_close(jax.vmap(belief.sample)(keys), np.stack(list(map(belief.sample, keys))))
    assert_trees_close(belief.sample(jax.random.PRNGKey(0)), belief.sample(KEY))
    assert bj.Normal([0.0, 1.0], 1.0).sample(KEY, (4, 0)).shape == (4, 0, 2)
    for bad in (None, 0, (3,), keys, np.random.default_rng(0)):
        with pytest.raises(TypeError, match="key must be one JAX random key"):
            belief.sample(bad)
    with pytest.raises(ValueError, match=r"fewer than 2\*\*31 values"):
        belief.sample(KEY, 2**30)
    with pytest.raises(ValueError, match="sample_shape must not be negative"):
        belief.sample(KEY, -1)
    assert np.isnan(jax.jit(lambda scale: bj.Normal(0.0, scale).sample(KEY))(-1.0))


COUNTERPARTS = [
    (bj.Beta([2.0, 0.7], 3.0), dist.Beta(np.array([2.0, 0.7]), 3.0)),
    (bj.Gamma(2.0, 3.0), dist.Gamma(2.0, 3.0)),
    (bj.Normal(2.0, 3.0), dist.Normal(2.0, 3.0)),
    (bj.Dirichlet([1.0, 2.0, 3.0]), dist.Dirichlet(np.array([1.0, 2.0, 3.0]))),
    (bj.InverseGamma(3.0, 4.0), dist.InverseGamma(3.0, 4.0)),
    (bj.StudentT(5.0, 1.0, 2.0), dist.StudentT(5.0, 1.0, 2.0)),
]


@pytest.mark.slow(but=["StudentT-StudentT"])
@pytest.mark.parametrize(("belief", "peer"), COUNTERPARTS, ids=lambda x: type(x).__name__)
def test_to_numpyro_is_numpyros_own_distribution(belief, peer):
    ours = jax.jit(lambda d: d)(belief.to_numpyro())
    assert isinstance(ours, type(peer))
    assert (ours.batch_shape, ours.event_shape) == (peer.batch_shape, peer.event_shape)
    with numpyro.handlers.seed(rng_seed=0):
        x = numpyro.sample("x", ours)
    for answer in (lambda d: d.log_prob(x), lambda d: d.mean, lambda d: d.variance):
        assert_trees_close(answer(ours), answer(peer), rtol=1e-6)


@pytest.mark.slow
def test_to_numpyro_keeps_our_numerics():
    ours = bj.Beta(1.0, 5.0).to_numpyro()
    assert ours.log_prob(0.0) == pytest.approx(np.log(5))
    assert ours.icdf(0.95) == pytest.approx(0.450719728347, abs=1e-12)
    assert [ours.cdf(0.5), ours.sf(0.5)] == pytest.approx([31 / 32, 1 / 32])
    assert ours.entropy() == pytest.approx(stats.beta(1, 5).entropy())
    for belief in (bj.Beta(1e-3, 1e-3), bj.NormalInverseGamma(0.0, 1e-3, 1e-3, 1e-3)):
        vague = belief.to_numpyro()
        assert np.isfinite(vague.log_prob(vague.sample(KEY, (100,)))).all()


@pytest.mark.slow
def test_nuts_recovers_a_joint_belief_and_a_predictive():
    belief = bj.NormalInverseGamma(1.0, 2.0, 6.0, 10.0)
    joint, wait = belief.to_numpyro(), bj.ExponentialModel(bj.Gamma(8.0, 14.0)).predictive()
    point = jnp.array([0.3, 2.0])
    assert_trees_close(biject_to(joint.support)(biject_to(joint.support).inv(point)), point)
    assert_trees_close(joint.sample(KEY), jnp.stack(belief.sample(KEY)))

    def model():
        numpyro.sample("theta", joint)
        numpyro.sample("wait", wait)

    mcmc = MCMC(NUTS(model), num_warmup=500, num_samples=8000, progress_bar=False)
    mcmc.run(KEY)
    draws = mcmc.get_samples()
    assert_trees_close((draws["theta"].mean(0), draws["wait"].mean()), (joint.mean, 2.0), atol=0.1)


@pytest.mark.parametrize("count", [3, 12])
def test_a_mixture_draws_each_component_by_its_weight(count):
    weights = np.arange(1.0, count + 1)
    belief = bj.Mixture(weights, bj.Normal(np.arange(count), 0.01))
    belief = belief._replace(log_weights=belief.log_weights + 800)  # as an optimiser may leave it
    drawn = np.bincount(np.asarray(belief.sample(jax.random.key(0), 20_000)).round().astype(int))
    assert stats.chisquare(drawn, 20_000 * weights / weights.sum()).pvalue > 1e-4
