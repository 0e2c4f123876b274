"""How a row of the matrix is declared, and the awkward inputs that the rows share."""

from collections.abc import Callable
from functools import partial

import jax
import numpy as np

from benchmarks.harness import Job

CASES: dict[str, Callable[[int], Job]] = {}
ROWS_EACH = 5
KEY = jax.random.key(0)


def case(name: str, *interfaces: str):
    """Registers `make(size, interface)` for each interface."""

    def register(make):
        for interface in interfaces or ("plain", "jit"):
            CASES[f"{name} | {interface}"] = partial(make, interface=interface)
        return make

    return register


def job(interface: str, function, *arguments, peer, **options) -> Job:
    """Under jit the arguments are already on the device, as they are inside a larger program."""
    if interface == "jit":
        function, arguments = jax.jit(function), jax.device_put(arguments)
    options = {"rtol": 1e-6, "atol": 1e-9} | options
    return Job(partial(function, *arguments), {"peer": peer}, None, **options)


def generator(seed: int = 0) -> np.random.Generator:
    return np.random.default_rng([2027, seed])


def extreme(size, seed: int = 0, low: float = 0.05, high: float = 1e6) -> np.ndarray:
    """Parameters from tiny to huge, evenly in their logarithms."""
    return np.exp(generator(seed).uniform(np.log(low), np.log(high), size))


def keys(size: int, order: str) -> np.ndarray:
    """Ids that use every group. "zipf" shuffles groups whose sizes fall as 1 / rank."""
    rng, more = generator(1), (ROWS_EACH - 1) * size
    ranks = size ** rng.random(more) if order == "zipf" else rng.uniform(0, size, more)
    ids = np.append(np.arange(size), rng.permutation(size)[ranks.astype(int)])
    return np.sort(ids) if order == "sorted" else rng.permutation(ids)


def counts(size, seed: int = 2) -> tuple[np.ndarray, np.ndarray]:
    """Successes and heavy-tailed trials, as 32-bit integers."""
    rng = generator(seed)
    trials = np.minimum(2 + 20 * rng.pareto(1.2, size), 1e7).astype(np.int32)
    return rng.binomial(trials, rng.beta(1.5, 12, size)).astype(np.int32), trials


def some(size: int, most: int) -> tuple[slice, dict]:
    """The first `most` elements for a slow peer, and the options that scale its time up."""
    part = slice(most)
    return part, {
        "peer_share": min(1, most / size),
        "digest": lambda found: jax.tree.map(lambda x: np.asarray(x)[part], found),
    }


RANDOM = {"digest": lambda draws: [np.shape(part) for part in jax.tree.leaves(draws)]}
"""Draws are compared only by their shapes. The tests check their distributions."""
