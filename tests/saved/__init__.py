"""The values in the files beside this one, which every later release must open.

Those files are never written again. A new format version gets files of its own.
"""

import datetime
import decimal

import numpy as np

import bayesjax as bj
from tests.catalogue import CASES, NIG

NAMES = "families", "models", "statistics", "fit", "network", "table"

ROWS = {
    "shop": ["a", None, "é", "a"],
    "id": [2**60 + 1, 2**60, None, 2**60 + 1],
    "day": [datetime.date(2027, 1, 2)] * 4,
    "price": [decimal.Decimal("1.50")] * 4,
    "y": [1.0, 2.5, None, 4.0],
}
DAYS = {"rain": ["no", "yes", "yes"], "wet": [0, 1, 0], "heat": [20.0, 15.0, 14.0]}
LINES = {"k": list("aaaab"), "one": [1] * 5, "t": [0, 1, 2, 4, 3], "y": [0.5, 1.0, 2.5, 4.0, 2.0]}


def fresh(name):
    """The value of this name, computed now."""
    if name == "families":
        return {key: case.model.belief for key, case in CASES.items()}
    if name == "models":
        return {key: case.model for key, case in CASES.items()}
    if name == "statistics":
        return {key: case.model.statistics(**case.rows(5), axis=0) for key, case in CASES.items()}
    if name == "regressions":
        table = bj.PosteriorTable(CASES["regression"].model, by="k")
        return table.update(LINES, x="y", features=["one", "t"])
    if name == "regression":
        model = bj.RegressionModel(bj.MultivariateNormalInverseGamma(np.zeros(5), 1.0, 1.0, 1.0))
        years = np.arange(2000.0, 2020.0)
        return model.statistics(years % 7, features=np.vander(years, 5, increasing=True), axis=0)
    if name == "fit":
        model = bj.BinomialModel(bj.Beta(1.0, 1.0))
        stats = model.statistics([1, 9, 4, 0, 12, 3], trials=20, axis=())
        return [bj.fit(model, stats), bj.fit(model, stats, covariates=np.arange(6.0))]
    if name == "network":
        parents, states = (
            {"wet": ["rain"], "heat": ["rain"]},
            {"rain": ["yes", "no"], "wet": [0, 1]},
        )
        net = bj.BayesianNetwork(parents, states, models={"heat": bj.NormalModel(NIG)})
        return net.condition(DAYS), net.statistics(DAYS)
    return (
        bj.PosteriorTable(bj.NormalModel(NIG), by=list(ROWS)[:-1]).update(ROWS, x="y").forget(0.5)
    )
