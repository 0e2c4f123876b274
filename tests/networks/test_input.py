"""What a network refuses."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import bayesjax as bj
from tests.catalogue import NIG
from tests.networks.small import NET

TWO = {"a": [0, 1], "b": [0, 1]}
SMALL = bj.BayesianNetwork({"a": ["b"]}, TWO)
WIDE = {f"p{i}": [0, 1] for i in range(70)}
GRID = {
    f"{i},{j}": [f"{i - 1},{j}"] * (i > 0) + [f"{i},{j - 1}"] * (j > 0)
    for i in range(12)
    for j in range(12)
}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bj.BayesianNetwork({"a": ["b"], "b": ["a"]}, TWO), "cycle: a -> b -> a"),
        (lambda: bj.BayesianNetwork({"a": ["z"]}, TWO), "'a' has the unknown parent 'z'"),
        (lambda: bj.BayesianNetwork({"a": "b"}, TWO), "parents of 'a' must be a list"),
        (lambda: bj.BayesianNetwork({"a": ["b", "b"]}, TWO), "list 'b' twice"),
        (lambda: bj.BayesianNetwork({"c": []}, TWO), "'c' has no states"),
        (lambda: bj.BayesianNetwork({"a": []}, TWO, 0), "equivalent_sample_size must be positive"),
        (lambda: bj.BayesianNetwork({"a": []}, TWO, prior="bic"), "bdeu"),
        (lambda: bj.BayesianNetwork({"a": []}, TWO, [1, 2]), "must be one number"),
        (lambda: bj.BayesianNetwork({"a": []}, TWO, columns={"a": {}}), "none of the models="),
        (lambda: bj.BayesianNetwork({"y": []}, {}, models={"y": 1}), "must be a model"),
        (lambda: bj.BayesianNetwork({"a": ["b"]}, TWO, prior={"a": [1, 1, 1]}), r"shape \(2, 2\)"),
        (
            lambda: bj.BayesianNetwork({"a": ["y"]}, TWO, models={"y": bj.NormalModel(NIG)}),
            "'a' is discrete",
        ),
        (
            lambda: bj.BayesianNetwork(
                {"y": ["z"]}, {}, models=dict.fromkeys("yz", bj.NormalModel(NIG))
            ),
            "must be a regression",
        ),
        (
            lambda: bj.BayesianNetwork({"a": list(WIDE)}, TWO | WIDE),
            "table of 'a' would hold 2,361,183,",
        ),
        (
            lambda: bj.BayesianNetwork(GRID, dict.fromkeys(GRID, range(9))).query("11,11"),
            "query would hold .* GiB",
        ),
        (lambda: bj.read_states({"id": np.arange(2000)}), "'id' has 2,000 distinct"),
        (lambda: NET.statistics({"d": ["q", "s"]}), r"'d' must hold one of .* row 1 holds 's'"),
        (lambda: NET.statistics(pd.DataFrame({"d": [0]})), "row 0 holds 0"),
        (lambda: NET.statistics({"d": ["q"]}), "no column 'a'"),
        (lambda: NET.statistics(jnp.zeros((3, 4))), "each of the 5 nodes"),
        (lambda: NET.update(bj.BayesianNetwork({"a": []}, TWO).statistics(TWO)), "another network"),
        (lambda: NET.query("a", {"b": 7}), "7 is not a state of 'b'"),
        (lambda: NET.query("a", {"a": "x"}), "only one of"),
        (
            lambda: jax.vmap(lambda w: SMALL.condition(TWO, weights=w))(np.ones((3, 2))).mean,
            "inside vmap",
        ),
        (
            lambda: jax.jit(bj.BayesianNetwork({"a": []}, {"a": ["yes", "no"]}).statistics)(
                {"a": np.ones(2, bool)}
            ),
            "holds bool",
        ),
        (
            lambda: bj.BayesianNetwork({"a": []}, {"a": ["1.0", "2.0"]}).statistics(
                np.ones((1, 1))
            ),
            "holds 1.0",
        ),
        (
            lambda: bj.read_states(pd.DataFrame({"a": pd.Categorical([3], range(5000))})),
            "5,000 distinct",
        ),
        (lambda: bj.learn_structure(np.zeros((2, 2))), "Pass states="),
        (lambda: NET["z"], "no node 'z'"),
        (lambda: bj.fit(NET, None, fixed="a"), "takes only"),
        (lambda: bj.learn_structure(TWO, required=[("a", "b"), ("b", "a")]), "cycle"),
        (lambda: bj.learn_structure(TWO, required=[("a", "b")], forbidden=[("a", "b")]), "both"),
        (lambda: bj.learn_structure(TWO, required=[("a", "b")], max_parents=0), "max_parents"),
        (lambda: bj.learn_structure(TWO, forbidden=[("a", "z")]), "pair"),
        (lambda: bj.learn_structure({"a": [0, None]}), "missing in row 1"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
