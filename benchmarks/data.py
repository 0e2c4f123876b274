"""Seeded inputs, as plain NumPy arrays."""

import numpy as np

MILLION = 1_000_000


def binomial_counts(groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Successes and trials. Trials are log-normal, from 1 to many thousands."""
    rng = np.random.default_rng(0)
    trials = np.ceil(rng.lognormal(4.0, 1.2, groups)).astype(np.int64)
    return rng.binomial(trials, rng.beta(3.0, 10.0, groups)), trials


def poisson_counts(groups: int, whole_exposure: bool) -> tuple[np.ndarray, np.ndarray]:
    """Events and exposures. Exposures are whole days, or all different."""
    rng = np.random.default_rng(1)
    exposure = rng.lognormal(2.0, 1.0, groups)
    exposure = np.ceil(exposure) if whole_exposure else exposure
    return rng.poisson(exposure * rng.gamma(2.5, 0.8, groups)), exposure


def group_ids(rows: int, groups: int, skewed: bool = False) -> np.ndarray:
    """Shuffled ids that use every group. If skewed, the first groups take most of the rows."""
    rng = np.random.default_rng(2)
    ids = (rng.random(rows) ** (8 if skewed else 1) * groups).astype(np.int64)
    ids[rng.choice(rows, groups, replace=False)] = np.arange(groups)
    return ids
