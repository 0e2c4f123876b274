import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesjax import special
from bayesjax.special import find_root, map_blocks
from bayesjax.statistics import Nodes
from tests.catalogue import assert_trees_close
from tests.oracles import exact


def magnitudes(low, high):
    return st.floats(low, high).map(lambda power: 10.0**power)


def close(expected, rel, abs=0.0):
    return pytest.approx(float(expected), rel=rel, abs=abs)


@given(magnitudes(-300, 300), magnitudes(-300, 300))
def test_log_ratio(top, bottom):
    assert special.log_ratio(top, bottom) == close(mp.log(mp.mpf(top) / bottom), 1e-15)


@given(magnitudes(-100, 100), magnitudes(-20, 3))
def test_log_growth(base, ratio):
    increase = base * ratio
    assert special.log_growth(base, increase) == close(mp.log1p(mp.mpf(increase) / base), 1e-15)


rising_and_slopes = jax.jit(jax.value_and_grad(special.log_rising, (0, 1)))


@given(magnitudes(-20, 20), magnitudes(-3, 12))
def test_log_rising_and_its_slopes(x, k):
    value, (by_x, by_k) = rising_and_slopes(x, k)
    x, k = exact(x, k)
    assert value == close(mp.loggamma(x + k) - mp.loggamma(x), 1e-14, 1e-14)
    assert x * float(by_x) == close(x * (mp.digamma(x + k) - mp.digamma(x)), 1e-13, 1e-13)
    assert by_k == close(mp.digamma(x + k), 1e-13, 1e-13)


@given(st.integers(0, 30) | st.integers(0, 10**12), magnitudes(-3, 3))
def test_log_factorial(k, unit):
    expected = mp.loggamma(k + 1) - k * mp.log(unit)
    assert special.log_factorial(k, unit) == close(expected, 1e-14, 1e-13)


@given(magnitudes(-20, 20))
def test_remainders(z):
    (exact_z,), array = exact(z), jnp.array(z)
    remainder = mp.loggamma(exact_z) - exact_z * mp.log(exact_z) + exact_z
    assert special.log_gamma_remainder(array) == close(remainder, 1e-14, 1e-14)
    assert special.digamma_minus_log(array) == close(mp.digamma(exact_z) - mp.log(exact_z), 1e-12)


def test_a_root_has_the_derivatives_of_the_exact_one():
    @jax.jit
    def root(target, power):
        return find_root(lambda x: x**power - target, 0 * target + 1, (0.0, 2 * target), 1e-14)

    targets = np.array([8.0, 27.0])
    orders = [root, jax.grad(root), jax.grad(jax.grad(root))]
    found = [jax.vmap(order, (0, None))(targets, 3) for order in orders]
    expected = [targets ** (1 / 3), targets ** (-2 / 3) / 3, -2 / 9 * targets ** (-5 / 3)]
    np.testing.assert_allclose(found, expected, 1e-12)


@pytest.mark.parametrize("rows", [1000, 1001, 40_003])
def test_blocks_that_overlap_give_every_row_and_its_gradient(rows):
    x, shared = np.random.default_rng(0).normal(size=(rows, 2)), np.array([[2.0, 3.0]])

    def mapped(x, shared):
        return map_blocks(lambda x, y: (x**3 * y).sum(1), x, shared, cost=500, closed=True)

    def slopes(x, shared):
        return jax.grad(lambda *both: mapped(*both).sum(), (0, 1))(x, shared)

    assert_trees_close(jax.jit(mapped)(x, shared), x**3 @ shared[0], 1e-12, 1e-14)
    assert_trees_close(jax.jit(slopes)(x, shared), (3 * x**2 * shared, (x**3).sum(0)[None]), 1e-10)
    assert_trees_close(jax.grad(lambda x: slopes(x, shared)[0].sum())(x), 6 * x * shared)


@pytest.mark.parametrize("wide", [True, False])
@pytest.mark.parametrize("size", [20_000, 300_001])
def test_nodes_keep_the_sums_of_a_smooth_function(size, wide):
    rng = np.random.default_rng(0)
    values, amounts = rng.lognormal(0, 1.5, size) * (rng.random(size) < 0.9), rng.random(size)
    with jax.enable_x64(wide):
        at, count, (moved,) = Nodes.of(values, amounts)
    assert len(at) < 4000
    for base in (1e-3, 1.0, 1e4):
        exact, found = np.log1p(values / base), np.log1p(at / base)
        assert_trees_close((count @ found, moved @ found), (exact.sum(), amounts @ exact), 1e-12)
