"""Every scalar model beside the Poisson model, from rows to posteriors and evidence."""

from functools import partial

import numpy as np

import bayesjax as bj
from benchmarks.data import MILLION, group_ids
from benchmarks.harness import Job

ROWS, GROUPS = 4 * MILLION, 10_000
BETA, GAMMA, NIG = bj.Beta(2.0, 3.0), bj.Gamma(2.0, 3.0), bj.NormalInverseGamma(0.0, 1.0, 2.0, 3.0)

MODELS = {
    "geometric": lambda: (bj.GeometricModel(BETA), "counts", {}),
    "negative binomial": lambda: (bj.NegativeBinomialModel(BETA), "counts", {"successes": 3.0}),
    "hypergeometric": lambda: (
        bj.HypergeometricModel(bj.FinitePopulation(1e9)),
        "counts",
        {"trials": 40},
    ),
    "gamma rate": lambda: (bj.GammaRateModel(GAMMA, 2.0), "shares", {}),
    "inverse gamma": lambda: (bj.InverseGammaModel(GAMMA, 2.0), "shares", {}),
    "Pareto": lambda: (bj.ParetoModel(GAMMA), "shares", {"minimum": 1e-9}),
    "Weibull": lambda: (bj.WeibullModel(GAMMA), "shares", {"shape": 1.5}),
    "uniform": lambda: (bj.UniformModel(bj.Pareto(2.0, 0.5)), "shares", {}),
    "log-normal": lambda: (bj.LogNormalModel(NIG), "shares", {}),
    "normal variance": lambda: (
        bj.NormalVarianceModel(bj.InverseGamma(2.0, 3.0), 0.0),
        "shares",
        {},
    ),
    "hurdle": lambda: (bj.HurdleModel(BETA, bj.LogNormalModel(NIG)), "counts", {}),
    "von Mises": lambda: (bj.VonMisesModel(bj.VonMises(0.0, 1.0), 2.0), "shares", {}),
    "gamma shape": lambda: (
        bj.GammaShapeModel(bj.GammaShapeConjugate(1.0, 0.0)),
        "shares",
        {"rate": 2.0},
    ),
    "von Mises concentration": lambda: (
        bj.VonMisesConcentrationModel(bj.VonMisesConjugate(1.0, 0.5)),
        "shares",
        {"loc": 0.0},
    ),
    "gamma": lambda: (bj.GammaModel(bj.GammaConjugate(1.0, [-1.0, -1.0])), "shares", {}),
    "beta": lambda: (bj.BetaModel(bj.BetaConjugate(1.0, [-1.0, -1.0])), "shares", {}),
}


def against_poisson(make) -> Job:
    """A quadrature's evidence is left out: `quadrature_evidence` times that."""
    rng, ids, (model, kind, columns) = np.random.default_rng(7), group_ids(ROWS, GROUPS), make()
    data = {"counts": rng.poisson(3.0, ROWS), "shares": rng.beta(2.0, 3.0, ROWS)}

    def run(model, x, **columns):
        stats = model.statistics(x, groups=ids, num_groups=GROUPS, **columns)
        closed = not isinstance(model, bj.ExponentialFamilyModel)
        return model.update(stats), model.log_evidence(stats) if closed else None

    peer = partial(run, bj.PoissonModel(GAMMA), data["counts"])
    return Job(
        partial(run, model, data[kind], **columns), {"Poisson": peer}, 0.5, digest=lambda _: ()
    )


JOBS = {f"Scalar model: {name}": partial(against_poisson, make) for name, make in MODELS.items()}
