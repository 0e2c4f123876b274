"""Fits to public data sets, against values from SciPy, statsmodels and R.

The files have licences of their own, so they live outside the project.
"""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesjax as bj
from tests.catalogue import assert_trees_close
from tests.test_sites import assert_agrees_with_the_uncollapsed_model

FOLDER = Path(os.environ.get("BAYESJAX_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

pytestmark = pytest.mark.skipif(
    not (FOLDER / "reference.json").exists(),
    reason="the reference data are absent: name their folder in BAYESJAX_TEST_DATA",
)


def load(name):
    entry = json.loads((FOLDER / "reference.json").read_text())[name]
    return pd.read_csv(FOLDER / entry["file"]), entry["reference"]


def fitted_belief(model, statistics, reference):
    result = bj.fit(model, statistics)
    assert result.converged
    assert result.at_boundary == reference["boundary"]
    assert result.log_evidence == pytest.approx(reference["log_marginal"], abs=1e-6)
    assert result.model.log_evidence(statistics).sum() == pytest.approx(
        reference["log_marginal"], abs=1e-6
    )
    return result.model.belief


@pytest.mark.parametrize(
    "name", ["rat_tumours", "lahman_career", "lirat", "efron_morris", "cancer_mortality"]
)
def test_beta_binomial(name):
    frame, reference = load(name)
    model = bj.BinomialModel(bj.Beta(1, 1))
    statistics = model.statistics(frame.iloc[:, 1], trials=frame.iloc[:, 2], axis=())
    belief = fitted_belief(model, statistics, reference)
    if reference["boundary"]:
        assert_trees_close(belief.mean, reference["mean"], rtol=1e-5)
    else:
        assert_trees_close(belief, (reference["alpha"], reference["beta"]), rtol=1e-5)


@pytest.mark.parametrize("name", ["pumps", "scottish_lip_cancer", "heart_transplants"])
def test_gamma_poisson(name):
    frame, reference = load(name)
    model = bj.PoissonModel(bj.Gamma(1, 1))
    statistics = model.statistics(frame.iloc[:, 1], exposure=frame.iloc[:, 2], axis=())
    belief = fitted_belief(model, statistics, reference)
    assert_trees_close(belief, (reference["shape"], reference["rate"]), rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "effect", "scale"),
    [("bcg", "log_rr", "var_log_rr ** 0.5"), ("eight_schools", "effect", "se")],
)
def test_random_effects(name, effect, scale):
    frame, reference = load(name)
    model = bj.NormalMeanModel(bj.Normal(0, 1))
    statistics = model.statistics(frame[effect], scale=frame.eval(scale), axis=())
    belief = fitted_belief(model, statistics, reference)
    expected = reference["mu"], reference["tau2"]
    assert_trees_close((belief.loc, belief.variance), expected, rtol=1e-5, atol=1e-7)


def test_dirichlet_multinomial():
    frame, reference = load("twins_microbiome")
    counts = frame[list(reference["alpha"])]
    model = bj.MultinomialModel(bj.Dirichlet(np.ones(counts.shape[1])))
    belief = fitted_belief(model, model.statistics(counts, axis=()), reference)
    assert_trees_close(belief, np.array(list(reference["alpha"].values())), rtol=1e-5)


def test_normal_inverse_gamma():
    frame, reference = load("radon_mn")
    reference = reference["normal_inverse_gamma"]
    model = bj.NormalModel(bj.NormalInverseGamma(0, 1, 1, 1))
    statistics = model.statistics(frame.log_radon, groups=frame.county.factorize()[0])
    belief = fitted_belief(model, statistics, reference)
    assert_trees_close(belief, [reference[key] for key in ("mu", "kappa", "a", "b")], rtol=1e-5)


@pytest.mark.usefixtures("numpyro_broadcasting")
def test_marginalize_agrees_with_the_uncollapsed_model_on_the_rat_tumours():
    rats, _ = load("rat_tumours")
    assert_agrees_with_the_uncollapsed_model(rats.tumours.to_numpy(), rats.rats.to_numpy())
