"""From a problem and its starts to a `FitResult`."""

import contextlib
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from bayesjax._core.checks import spoil
from bayesjax._core.devices import fetched
from bayesjax._core.kernels import jit
from bayesjax._core.precision import full_products
from bayesjax.families import Dirichlet
from bayesjax.fitting import newton, optimizers
from bayesjax.fitting.curvature import Dense, Inverse, Simplex, Unknown
from bayesjax.fitting.hyperpriors import Penalty
from bayesjax.fitting.newton import Landscape, Search
from bayesjax.fitting.result import Covariance, FitResult
from bayesjax.fitting.spaces import Fields, Function
from bayesjax.fitting.survey import Totals
from bayesjax.statistics.pieces import padded, roomy_length

MAX_DENSE = 100
"""A user's function with more parameters than this gets no Hessian."""

_MAX_DENSE_FIELDS = 2000
_SHORT_JOURNEY = 4.0
"""In logarithms. A boundary is reached only from much further away."""


class Task(NamedTuple):
    """Everything that a search needs. Arrays have a first axis of problems.

    Attributes:
        problem: a `Whole` or `Segments`.
        starts: of shape (problems, starts, coordinates).
        hopeless: where the sizes of the groups alone show that nothing is identified.
    """

    problem: Any
    totals: Totals
    starts: Any
    is_log: Any
    penalty: Penalty
    weak: bool
    hopeless: Any = False

    @property
    def curvature(self) -> Any:
        space, size = self.problem.space, self.starts.shape[-1]
        if isinstance(space, Function):
            return Dense if size <= MAX_DENSE else Unknown
        simplex = isinstance(space, Fields) and isinstance(space.model.belief, Dirichlet)
        if simplex and size > 2 and self.problem.hyperprior is None:
            return Simplex
        return Dense if size <= _MAX_DENSE_FIELDS else Unknown

    def landscape(self, starts: int) -> Landscape:
        evaluate = self.problem.evaluate
        evaluate = self.penalty.added_to(evaluate, starts) if self.weak else evaluate
        sizes = (part.repeat(starts) for part in (self.totals.groups, self.totals.size))
        return Landscape(evaluate, self.curvature, self.is_log, *sizes)

    def climbed(self, max_steps: int) -> Search:
        """Newton's method from every start."""
        _, starts, size = self.starts.shape
        return newton.climb(
            self.landscape(starts), self.starts.reshape(-1, size), starts, max_steps
        )


@contextlib.contextmanager
def searching(traced: bool) -> Iterator[None]:
    """Known data are fitted now, even under a caller's jit. A trial step may well overflow."""
    now = contextlib.nullcontext() if traced else jax.core.eval_context()
    with now, full_products(), np.errstate(all="ignore"):
        yield


def concluded(task: Task, searches: Search, data: Any = None) -> FitResult:
    """The best search of each problem. The result's model is left for the caller to build."""
    xp, count = searches.x.__array_namespace__(), len(task.starts)
    loss, converged = searches.local.loss.reshape(count, -1), searches.converged.reshape(count, -1)
    # Between values that differ only by rounding, the search that converged wins.
    winner = (loss - xp.where(converged, searches.noise.reshape(count, -1), 0)).argmin(1)
    firsts = xp.arange(count) * loss.shape[1]
    best, weakest = (
        jax.tree.map(operator.itemgetter(at), searches) for at in (firsts + winner, firsts)
    )

    # On a ridge the evidence is already flat near the start, where at a boundary it is not.
    journey = _length_where_flat(
        (weakest.x - task.starts[:, 0]) * task.is_log[None], weakest.inverse
    )
    ties = (
        weakest.converged & weakest.flat & (weakest.local.loss <= best.local.loss + 8 * best.noise)
    )
    identified = (
        (task.totals.groups > 0) & ~(ties & (journey < _SHORT_JOURNEY)) & ~xp.asarray(task.hopeless)
    )
    found = best.converged & identified
    peak = found & ~best.flat

    x = xp.where(peak[:, None], best.x + best.step, best.x)
    usable = identified | isinstance(task.problem.space, Function)
    rows = x, best.inverse, peak, usable & (best.local.loss < np.inf)
    if xp is np and count > 1:
        length = roomy_length(concluded, count)
        estimates = _estimates(
            task.problem.space, data, jax.tree.map(lambda a: padded(a, length, "edge"), rows)
        )
    else:
        estimates = _estimates(task.problem.space, data, rows)
    estimates = fetched(estimates) if xp is np else estimates
    params, errors, covariance = jax.tree.map(lambda a: a[:count], estimates)
    norm = xp.sqrt((best.local.gradient**2).sum(1))
    evidence = xp.where(best.local.loss < np.inf, best.local.evidence, np.nan)
    return FitResult(
        None,
        evidence,
        found,
        found & best.flat,
        identified,
        params,
        errors,
        best.steps,
        norm,
        covariance,
    )


def _length_where_flat(move: Any, inverse: Inverse) -> Any:
    """The length of the part of `move` that lies along the flattest directions."""
    xp = move.__array_namespace__()
    if inverse.directions.shape[1] != move.shape[1]:
        return abs(move).max(1)
    axes = inverse.directions / inverse.unit[:, None]
    curvatures = 1 / (axes**2).sum(2)
    squares = xp.einsum("nrp,np->nr", axes, move) ** 2 * curvatures
    return xp.sqrt((squares * (curvatures <= 1000 * inverse.flattest[:, None])).sum(1))


@jit
def _estimates(space: Any, data: Any, rows: tuple[Any, ...]) -> tuple[Any, Any, Covariance]:
    def one(x: Array, inverse: Inverse, peak: Array, usable: Array) -> Any:
        params = space.params_at(spoil(x, ~usable), data)
        _, slope = jax.linearize(lambda x: ravel_pytree(space.params_at(x, data))[0], x)
        # The independent part is 0, or each parameter has a coordinate of its own.
        independent = slope(jnp.sqrt(inverse.independent)) ** 2
        directions = jax.vmap(slope)(inverse.directions)
        moves = slope(jnp.pi + jnp.sin(1.0 + jnp.arange(len(x)))) != 0
        unknown = moves & ~peak
        if data is not None:
            # A profiled field sits on a corner, where no Hessian gives its error.
            unknown |= ravel_pytree(params)[0] != ravel_pytree(space.params_at(x))[0]
        directions = jnp.where(moves[None], directions, 0.0)
        covariance = Covariance(
            spoil(jnp.where(moves, independent, 0.0), unknown), directions, inverse.signs
        )
        errors = jnp.sqrt(
            covariance.independent + jnp.where(moves, inverse.signs @ directions**2, 0.0)
        )
        return params, ravel_pytree(params)[1](errors), covariance

    return jax.vmap(one)(*rows)


def searched(task: Task, optimizer: Any, max_steps: int | None) -> FitResult:
    """The result for each problem, without its model."""
    if max_steps is not None and operator.index(max_steps) < 0:
        raise ValueError(f"max_steps must not be negative, but is {max_steps}.")
    problem = task.problem
    profiles = isinstance(problem.space, Fields) and problem.space.names.profiled
    data = next(iter(problem.read())) if profiles else None
    if optimizer is None and task.curvature is not Unknown:
        return concluded(
            task, task.climbed(newton.MAX_STEPS if max_steps is None else max_steps), data
        )
    (whole,) = problem.read()
    optimizer = optimizer or optimizers.default_optimizer()
    max_steps = optimizers.MAX_STEPS if max_steps is None else max_steps
    rest = task.penalty, problem.space, whole, problem.hyperprior, 1.0
    ends = [
        optimizers.descend(optimizer, task.landscape(1), x, max_steps, *rest)
        for x in task.starts[0]
    ]
    xp = task.starts.__array_namespace__()
    return concluded(task, jax.tree.map(lambda *parts: xp.concatenate(parts), *ends), data)
