"""Row counts that vary do not compile anew."""

import logging

import jax
import numpy as np
import pytest

import bayesjax as bj
from tests.catalogue import CASES


@pytest.fixture
def compilations(caplog):
    jax.clear_caches()
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        yield lambda: sum("Finished XLA compilation" in message for message in caplog.messages)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bernoulli", "multinomial", "poisson", "normal mean, row scales"])
@pytest.mark.parametrize("grouped", [True, False])
def test_a_hundred_batch_lengths(compilations, name, grouped):
    case, rng = CASES[name], np.random.default_rng(0)
    rows, ids = case.rows(400_000), rng.integers(0, 1000, 400_000)
    for length in np.geomspace(1, 399_900, 100).astype(int) + np.arange(100):
        layout = {"groups": ids[:length], "num_groups": 1000} if grouped else {"axis": 0}
        batch = {column: values[:length] for column, values in rows.items()}
        case.model.update(case.model.statistics(**batch, **layout))
    assert 0 < compilations() <= 10


@pytest.mark.slow
@pytest.mark.parametrize(("name", "groups"), [("normal", 1000), ("bernoulli", 300_000)])
def test_a_chain_of_updates_from_tiny_to_huge_batches(compilations, name, groups):
    rng, posterior = np.random.default_rng(0), CASES[name].model
    for length in np.geomspace(100, 4e6, 25).astype(int):
        ids = rng.integers(0, groups, length)
        x = rng.normal(10.0 * ids) if name == "normal" else ids % 2
        posterior = posterior.condition(x, groups=ids, num_groups=groups)
    assert 0 < compilations() <= 10


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "groups"), [("binomial", 60), ("poisson", 130_000), ("normal", 1000)]
)
def test_a_second_fit_of_a_similar_size_compiles_nothing(compilations, name, groups):
    case, sets = CASES[name], []
    for size in (groups, groups * 11 // 10, groups * 7 // 10):
        x = case.model.expand(size).sample_data(jax.random.key(size), 3, **case.future)
        sets.append(case.model.statistics(x, axis=0, **case.future))
    bj.fit(case.model, sets[0])
    before = compilations()
    for statistics in sets[1:]:
        bj.fit(case.model, statistics)
    assert compilations() == before


def test_a_new_number_of_segments_on_a_device_compiles_nothing(compilations):
    model, rng = bj.NormalMeanModel(bj.Normal(0.0, 1.0), scale=1.0), np.random.default_rng(0)
    x = rng.normal(0, 10, 60)
    statistics = model.statistics(x, axis=(), scale=np.ones(60))
    for count in (3, 4):
        ids = np.arange(60) % count
        bj.fit(model, statistics, segments=ids)
        before = compilations()
        fitted = bj.fit(model, statistics, segments=jax.device_put(ids)).model.belief
        assert compilations() == before
        np.testing.assert_allclose(fitted.loc, x.reshape(-1, count).mean(0), atol=1e-5)


@pytest.mark.slow(but=["draws"])
@pytest.mark.parametrize("answer", ["draws", "tails"])
def test_long_formulas_hold_no_rsqrt_to_stop_them_vectorising(answer):
    belief = bj.Beta(np.linspace(1, 2, 128), 3.0)
    method, argument = (
        (bj.Beta.sample, jax.random.key(0)) if answer == "draws" else (bj.Beta.cdf, 0.5)
    )
    program = jax.jit(method).lower(belief, argument).compile().as_text()
    assert " sqrt(" in program
    assert " rsqrt(" not in program
