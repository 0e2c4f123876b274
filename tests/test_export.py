"""Every public kernel lowers for CUDA at full precision, with no call back to the host."""

import re

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer.util import log_density

import bayesjax as bj
from tests.catalogue import BY_QUADRATURE, CASES, cases

KEY = jax.random.key(0)
HOST_CALLS = re.compile(r"callback|stablehlo\.(?:infeed|outfeed|send|recv)|lapack")


def for_cuda(function, *arguments):
    arrays, structure = jax.tree.flatten(arguments)
    flat = jax.jit(
        lambda *arrays: jax.tree.leaves(function(*jax.tree.unflatten(structure, arrays)))
    )
    program = jax.export.export(flat, platforms=["cuda"])(*arrays).mlir_module()
    calls = [
        line
        for line in program.splitlines()
        if "stablehlo." in line and HOST_CALLS.search(line.split(" loc(")[0])
    ]
    assert not calls
    # At any other precision, a GPU would round the factors of a float32 product to three digits.
    assert not re.findall(r"stablehlo\.dot_general(?!.*HIGHEST).*", program)
    return program


def test_a_callback_would_be_caught():
    with pytest.raises(
        (AssertionError, NotImplementedError, ValueError), match=r"callback|lowering platform cuda"
    ):
        for_cuda(lambda x: jax.pure_callback(np.sin, x, x), np.ones(2))


@pytest.mark.slow(
    but=[
        "gamma rate",
        "hypergeometric",
        "inverse gamma",
        "log-normal",
        "negative binomial",
        "normal variance",
        "pareto",
        "vector mean",
        "von mises",
        "weibull",
    ]
)
@cases(but=BY_QUADRATURE)
def test_every_model(case):
    def everything(model, rows, key):
        statistics = model.statistics(**rows, groups=np.arange(6) % 3, num_groups=3)
        posterior = model.update(statistics + statistics)
        belief, predictive = posterior.belief, posterior.predictive(**case.future)
        draw = belief.sample(key)
        return (
            jax.value_and_grad(lambda model: model.log_evidence(statistics).sum())(model),
            (belief.mean, belief.variance, belief.mode, belief.log_prob(draw), belief.interval()),
            (predictive.mean, predictive.log_prob(predictive.sample(key))),
        )

    for_cuda(everything, case.model, case.rows(6), KEY)


@pytest.mark.slow
def test_the_kernels_that_models_share():
    model = CASES["bernoulli"].model

    def everything(x, key):
        statistics = model.statistics(x, groups=np.arange(6) % 3, num_groups=3)
        belief = model.update(statistics).belief
        net = bj.BayesianNetwork({"a": ["b"]}, {"a": [0, 1], "b": [0, 1]}).condition(
            {"a": x, "b": x}
        )

        def sites():
            bj.sites.marginalize("rate", model, statistics)
            bj.sites.observe(
                "z", dist.LogNormal(numpyro.sample("loc", dist.Normal())), dist.Gamma(2.0), count=3
            )

        return (
            (belief.hdi(), belief.cdf(0.5), belief.entropy(), belief.kl_divergence(model.belief)),
            (
                bj.probability_best(belief),
                bj.expected_loss(belief),
                bj.thompson_sample(key, belief),
            ),
            (bj.lift(belief).sf(0.0), bj.log_bayes_factor(model, statistics)),
            (bj.fit(model, statistics).model, bj.one_step_ahead(model, statistics, 0.9)),
            model.expected_statistics(dist.Bernoulli(belief.mean), count=3),
            model.update(statistics).predictive().interval(),
            (net.query("b", {"a": 1}).interval(key, draws=8), net.interval()),
            log_density(sites, (), {}, {"loc": belief.mean[0]})[0],
        )

    with jax.numpy_rank_promotion("allow"):
        for_cuda(everything, np.ones(6), KEY)


def test_a_long_reduction_spreads_its_crowded_groups():
    model, rows = CASES["bernoulli"].model, jax.ShapeDtypeStruct((2**30,), np.int32)
    program = for_cuda(lambda x, ids: model.statistics(x, groups=ids, num_groups=10**6), rows, rows)
    assert re.search("top_?k", program, re.IGNORECASE)


@pytest.mark.slow
def test_derivative_rules_and_work_outside_kernels():
    matrix, x = np.array([[2.0, 0.5], [0.5, 1]]), np.arange(1.0, 7)

    def answers(a):
        arms, shape = bj.Beta(a, 3.0), bj.GammaShapeConjugate(a, 0.5)
        vector = bj.MultivariateNormal.from_information(a, a[0] * matrix)
        joint = bj.NormalInverseWishart.from_mean(a, a[0] * matrix, 3.0)
        regression = bj.KnownNoiseRegressionModel(vector, scale=1.0)
        statistics = regression.statistics(x, features=x[:, None] ** a[None], axis=0)
        found = (
            (bj.probability_best(arms), bj.expected_loss(arms), bj.lift(arms).quantile(0.3)),
            (shape.mean, shape.sample(KEY), bj.VonMises(0.0, a).cdf(0.5)),
            (vector.covariance, joint, regression.log_evidence(statistics)),
            (bj.Dirichlet.from_mean([0.5, 0.5], a), bj.Wishart(3.0, a[0] * matrix).mean),
            bj.expectation(lambda y: y**1.5, dist.Gamma(a)),
        )
        return sum(leaf.sum() for leaf in jax.tree.leaves(found))

    def fitted(x):
        model = CASES["poisson"].model
        result = bj.fit(model, model.statistics(x, axis=()), covariates=x[:, None] / 9)
        return result.model, result.standard_error(lambda own: own.gamma(x[:, None]).mean)

    for_cuda(jax.value_and_grad(answers), np.array([2.0, 3.0]))
    for_cuda(fitted, x)
