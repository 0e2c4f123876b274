"""Nodes that have a model instead of states."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesjax as bj
from tests.catalogue import NIG, assert_trees_close, cases
from tests.networks.small import KEY


@pytest.mark.slow(but=["exponential, censored"])
@cases("binomial", "exponential, censored", "vectors")
def test_any_model_is_a_node(case):
    rows, group = case.rows(30), np.arange(30) % 3
    data = {"g": group} | {f"{name}!": column for name, column in rows.items()}
    net = bj.BayesianNetwork(
        {"y": ["g"]},
        {"g": [0, 1, 2]},
        models={"y": case.model},
        columns={"y": {k: f"{k}!" for k in rows}},
    )
    expected, statistics = case.model.statistics(**rows, groups=group), net.statistics(data)
    assert_trees_close(net.update(statistics)["y"], case.model.update(expected))
    assert_trees_close(
        net.log_evidence_by_node(statistics)["y"], case.model.log_evidence(expected).sum()
    )
    simulated = net.sample(KEY, 30, given=data)
    assert simulated["x!"].shape == rows["x"].shape
    assert not np.array_equal(simulated["x!"], rows["x"])


def test_a_linear_gaussian_node_has_the_evidence_of_a_multivariate_t():
    rng = np.random.default_rng(0)
    data = {"g": rng.integers(0, 2, 40), "u": rng.normal(size=40)}
    data["y"] = 1 + (2 * data["g"] - 1) * data["u"] + rng.normal(0, 0.1, 40)
    regression = bj.RegressionModel(bj.MultivariateNormalInverseGamma([0.0, 0.0], 1.0, 3.0, 0.03))
    net = bj.BayesianNetwork(
        {"u": [], "y": ["u", "g"]},
        {"g": [0, 1]},
        models={"u": bj.NormalModel(NIG), "y": regression},
    )

    def evidence(rows):
        features = np.column_stack([np.ones(rows.sum()), data["u"][rows]])
        spread = 0.01 * (np.eye(rows.sum()) + features @ features.T)
        return stats.multivariate_t(shape=spread, df=6).logpdf(data["y"][rows])

    found = net.log_evidence_by_node(net.statistics(data))["y"]
    assert_trees_close(found, evidence(data["g"] == 0) + evidence(data["g"] == 1), 1e-10)
    with pytest.raises(ValueError, match="'u' is missing in row 0"):
        net.statistics(data | {"u": data["u"] * np.nan})
    posterior, first = net.condition(data), {name: column[:1] for name, column in data.items()}
    assert_trees_close(
        posterior.log_prob(first)[0], posterior.log_evidence(net.statistics(first)), 1e-10
    )
    rows = pd.DataFrame(posterior.sample(KEY, 2000))
    slopes = [np.polyfit(part.u, part.y, 1)[0] for _, part in rows.groupby("g")]
    assert_trees_close(np.array(slopes), posterior.mean["y"].coefficients[:, 1], 0, 0.05)
