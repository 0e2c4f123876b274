"""Queries and samples, against the joint table."""

import itertools
import pickle

import jax
import numpy as np
import pytest
from scipy import special, stats

import bayesjax as bj
from tests.catalogue import assert_trees_close
from tests.networks.small import KEY, PARENTS, STATES, joint_table, random_network


@pytest.mark.parametrize("seed", range(4))
def test_queries_equal_a_sum_over_the_joint_table(seed):
    net, rng = random_network(seed), np.random.default_rng(seed)
    joint = joint_table(net.mean)
    for targets, observed in itertools.product((1, 2), (0, 1, 3)):
        order = rng.permutation(5)
        seen = {
            axis: rng.integers(joint.shape[axis]) for axis in order[targets : targets + observed]
        }
        kept = joint[
            tuple(slice(seen[a], seen[a] + 1) if a in seen else slice(None) for a in range(5))
        ]
        expected = np.einsum(kept, range(5), order[:targets].tolist())
        evidence = {"abcde"[axis]: STATES["abcde"[axis]][at] for axis, at in seen.items()}
        query = net.query(["abcde"[axis] for axis in order[:targets]], evidence)
        assert_trees_close(
            (query.probability, np.exp(query.log_evidence)),
            (expected / expected.sum(), expected.sum()),
        )


def test_a_query_has_the_posterior_of_the_tables():
    net, rng = random_network(1, scale=5), np.random.default_rng(0)

    def reference():
        gammas = {name: rng.gamma(net[name].belief.concentration) for name in PARENTS}
        joint = joint_table({k: g / g.sum(-1, keepdims=True) for k, g in gammas.items()})
        return joint[0, ..., 1].sum() / joint[..., 1].sum()

    query = net.query("a", {"e": "u"})
    assert stats.ks_2samp(query.sample(KEY)[:, 0], [reference() for _ in range(500)]).pvalue > 0.01
    entry = net.query("c", {"a": "x", "b": 1}).interval(KEY, 0.8, 20_000)
    assert_trees_close(entry, [end[1, 1] for end in net.interval(0.8)["c"]], 0, 0.01)


def test_a_query_differentiates_under_jit():
    def answer(size):
        net = bj.BayesianNetwork({"A": []}, {"A": ["x", "y"]}, size)
        return net.condition({"A": ["x"]}).query("A")["x"]

    assert_trees_close(jax.jit(jax.value_and_grad(answer))(2.0), (2 / 3, -1 / 18))


def test_much_evidence_and_tiny_counts_do_not_underflow():
    children = [f"c{i}" for i in range(400)]
    table = np.array([[1e-3, 1e-5], [1e-3, 1.01e-5]])
    net = bj.BayesianNetwork(
        {child: ["root"] for child in children},
        {name: [0, 1] for name in ["root", *children]},
        prior=dict.fromkeys(children, table),
    )
    query = net.query("root", dict.fromkeys(children, 1))
    each = 400 * np.log(table[:, 1] / table.sum(1)) - np.log(2)
    assert_trees_close(
        (query.probability, query.log_evidence),
        (special.softmax(each), special.logsumexp(each)),
        1e-10,
    )
    assert_trees_close(query.sample(KEY, 10).sum(1), np.ones(10), 1e-6)


def test_samples_follow_the_joint_table():
    net = random_network(2)
    rows, found = net.sample(KEY, 20_000), np.zeros((2, 3, 2, 3, 2))
    np.add.at(found, tuple([STATES[k].index(value) for value in rows[k]] for k in "abcde"), 1)
    expected = 20_000 * joint_table(net.mean)
    assert (
        stats.chi2.sf(
            ((found - expected) ** 2 / expected)[expected > 5].sum(), (expected > 5).sum()
        )
        > 0.001
    )


def test_kept_tables_stay_out_of_a_pickle_and_a_query_outlives_its_network():
    net = random_network(0)
    size, query = len(pickle.dumps(net)), net.query(next(iter(PARENTS)))
    assert len(pickle.dumps(net)) < size + 200
    twin = pickle.loads(pickle.dumps(net)).query(next(iter(PARENTS)))
    jax.jit(lambda net: jax.tree.map(lambda x: 2 * x, net), donate_argnums=0)(net)
    assert_trees_close(query.sample(KEY, 2), twin.sample(KEY, 2))


def test_a_query_with_more_axes_than_einsum_has_letters():
    constants = {f"x{i}": [0] for i in range(55)}
    net = bj.BayesianNetwork({"y": list(constants)}, {"y": [0, 1]} | constants, prior={"y": [1, 3]})
    assert_trees_close(net.query("y").probability, np.array([0.25, 0.75]))
