"""Families, statistics and models as immutable, batched values."""

import copy
import inspect
import pickle

import jax
import numpy as np
import optax
import pytest

import bayesjax as bj
from tests.catalogue import assert_trees_close, every_layout

ALPHA = np.arange(1.0, 25.0).reshape(2, 4, 3)


@pytest.mark.parametrize(
    "index",
    [1, -1, (0, 2), (..., 1), slice(1, None), [1, 0], np.array([True, False]), (None, 0), []],
    ids=str,
)
def test_indexing_follows_numpy_and_spares_the_event_axis(index):
    expected = np.stack([ALPHA[..., k][index] for k in range(3)], axis=-1)
    model = bj.CategoricalModel(bj.Dirichlet(ALPHA))[index]
    np.testing.assert_array_equal(model.belief.concentration, expected)


@pytest.mark.parametrize("index", [2, -3, [0, 2], (0, 0, 0), 2**32, jax.numpy.array(2)], ids=str)
def test_an_index_out_of_range_raises(index):
    with pytest.raises(IndexError):
        bj.Dirichlet(ALPHA)[index]


def test_a_traced_index_out_of_range_gives_nan():
    mean = jax.jit(lambda i: bj.Beta([1.0, 3.0], 1.0)[i].mean)
    assert mean(1) == 0.75
    assert np.isnan([mean(2), mean(-3), mean(2**32 + 1)]).all()


def test_length_iteration_and_expand():
    belief = bj.Dirichlet(ALPHA[0])
    assert len(belief) == len(list(belief)) == 4
    assert belief.expand((5, 4)).concentration.shape == (5, 4, 3)
    assert bj.Beta(1, 1).expand(3).batch_shape == (3,)
    with pytest.raises(ValueError, match=r"Cannot expand batch shape \(4,\) to \(3,\)"):
        belief.expand(3)
    with pytest.raises(TypeError, match="no batch axis"):
        len(bj.Beta(1, 1))


def test_immutable_and_detached_from_the_callers_array():
    memory = np.ones(4096 + 8)
    alpha = memory[-memory.ctypes.data % 64 // 8 :][:4096]  # aligned, so JAX could share it
    belief = bj.Beta(alpha, 1.0)
    statistics = bj.ExponentialModel(bj.Gamma(1, 1)).statistics(alpha, axis=())
    alpha[:] = 7
    assert (belief.alpha == 1).all()
    assert (statistics.total == 1).all()
    with pytest.raises(AttributeError, match="immutable"):
        belief.alpha = 2.0
    with pytest.raises(AttributeError, match="immutable"):
        del belief.alpha


def test_repr_is_short_at_any_size():
    assert repr(bj.Beta(1, 2.5)) == "Beta(alpha=1, beta=2.5)"
    assert repr(bj.PoissonModel(bj.Gamma(np.arange(1, 10**6 + 1), 2))) == (
        "PoissonModel(belief=Gamma(concentration=[1, 2, ..., 999999, 1000000], "
        "rate=[2, 2, ..., 2, 2], batch_shape=(1000000,)))"
    )


@pytest.mark.slow
@every_layout
def test_posteriors_pickle_copy_and_vmap(case):
    posterior = case.model.condition(**case.rows(5), axis=())
    assert_trees_close(pickle.loads(pickle.dumps(posterior)), copy.deepcopy(posterior), rtol=0)
    assert_trees_close(jax.vmap(lambda model: model.belief.mean)(posterior), posterior.belief.mean)


@pytest.mark.slow
def test_an_optax_step_on_a_model_raises_its_evidence():
    model = bj.BinomialModel(bj.Beta(1.0, 1.0))
    statistics = model.statistics([1, 2, 0], trials=10, axis=())
    before, gradient = jax.value_and_grad(lambda m: m.log_evidence(statistics).sum())(model)
    assert gradient.belief.alpha < 0 < gradient.belief.beta

    def stepped(rate):
        ascent = optax.sgd(-rate)
        updates, _ = ascent.update(gradient, ascent.init(model))
        return optax.apply_updates(model, updates).log_evidence(statistics).sum()

    assert stepped(0.01) > before
    assert np.isnan(stepped(10.0))  # alpha is now negative
    outside = jax.tree.map(lambda field: field - 1.2, model)
    assert np.isnan(jax.grad(lambda m: m.log_evidence(statistics).sum())(outside).belief.alpha)


def test_reshape_keeps_the_event_axes():
    belief = bj.Dirichlet(np.arange(1.0, 13).reshape(4, 3)).reshape((-1, 2))
    assert belief.batch_shape == (2, 2)
    assert belief[1, 0].concentration.tolist() == [7, 8, 9]
    with pytest.raises(ValueError, match="cannot reshape"):
        belief.reshape(3)


def test_a_constant_stepped_out_of_its_support_spoils_the_gradient_too():
    model = bj.NormalMeanModel(bj.Normal(0.0, 1.0), scale=1.0)
    statistics = model.statistics(0.5)
    stepped = model._replace(scale=-model.scale)
    value, gradient = jax.value_and_grad(lambda m: m.log_evidence(statistics))(stepped)
    assert np.isnan([value, gradient.scale, gradient.belief.loc]).all()


def test_arrays_of_positions_are_judged_as_numpy_judges_them():
    beliefs = bj.Beta(np.arange(1.0, 13).reshape(3, 4), 1.0)
    np.testing.assert_array_equal(beliefs[np.array([2, 0], ">i8"), [-1, 1]].alpha, [12, 2])
    for index in [([0, 1], [0, 1, 2]), np.array([2**64 - 1], np.uint64), [0, -4], [2**32, 0]]:
        with pytest.raises(IndexError):
            beliefs[index]


def test_every_public_signature_can_be_inspected():
    """`jax.jit` reads a signature, which evaluates its annotations."""
    public = [getattr(bj, name) for name in bj.__all__]
    methods = [
        method
        for kind in filter(inspect.isclass, public)
        for name, method in inspect.getmembers_static(kind, inspect.isfunction)
        if not name.startswith("_")
    ]
    assert len(list(map(inspect.signature, [*filter(inspect.isfunction, public), *methods]))) > 500
