"""Checks that a model, built in or your own, keeps the laws of conjugate updating."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.arrays import Data, as_array
from bayesjax._core.precision import float_type
from bayesjax.fitting.spaces import Fields, Names, searchable
from bayesjax.models import Model
from bayesjax.models.base import relative_evidence

_MIN_ROWS = 4


def check_model(model: Model, x: Data, **columns: Data) -> None:
    """Runs every law on a few rows of valid data. It needs no test framework.

    Args:
        model: a model with no batch shape.
        x: at least four observations, along the first axis. A dozen ordinary ones serve best.
        **columns: the model's own columns, such as `trials`.

    Raises:
        AssertionError: naming the first law that the model breaks.

    Examples:
        >>> import bayesjax as bj
        >>> check_model(bj.ExponentialModel(bj.Gamma(2.0, 1.0)), [0.3, 1.5, 0.2, 2.0])
    """
    x = np.asarray(as_array("x", x))
    if model.batch_shape or x.ndim != 1 + len(model.schema.event_shape) or len(x) < _MIN_ROWS:
        raise ValueError(
            f"check_model needs a model with no batch shape and at least {_MIN_ROWS} rows, "
            f"but the batch shape is {model.batch_shape} and x has shape {x.shape}."
        )
    rows = {
        k: np.broadcast_to(as_array(k, c), (len(x), *model.schema.shape_of(k)))
        for k, c in columns.items()
    }
    case = _Case(model, rows | {"x": x})
    for law, feature in _LAWS.items():
        if feature in model.schema.statistics.unsupported:
            continue
        try:
            law(case)
        except AssertionError as error:
            raise AssertionError(
                f"{type(model).__name__} breaks this law: {law.__doc__}\n{error}"
            ) from None


class _Case:
    """A model and its rows, with their pooled statistics and those of each row."""

    def __init__(self, model: Model, rows: dict[str, Any]) -> None:
        self.model, self.rows, self.size = model, rows, len(rows["x"])
        self.whole = self.pooled()
        self.each = model.statistics(**rows, axis=())
        self.expected = self.outcome(self.whole)

    def take(self, index: Any) -> dict[str, Any]:
        return {name: column[index] for name, column in self.rows.items()}

    def pooled(self, index: Any = slice(None), **options: Any) -> Any:
        return self.model.statistics(**self.take(index), axis=0, **options)

    def outcome(self, stats: Any) -> tuple[Model, Array]:
        """Statistics are compared by their effect, since equal ones may be stored differently."""
        return self.model.update(stats), self.model.log_evidence(stats)


def _assert_close(actual: Any, expected: Any, digits: float = 2 / 3) -> None:
    """Finite, and equal in this share of the floating-point digits."""
    tolerance = float(np.finfo(float_type()).eps) ** digits
    for left, right in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert np.shape(left) == np.shape(right), (actual, expected)
        assert np.isfinite(left).all(), actual
        np.testing.assert_allclose(left, right, rtol=tolerance, atol=tolerance)


def _batch_equals_sequential(case: _Case) -> None:
    """One update on all rows equals one for each row, and the evidences chain."""
    posterior, evidence = case.model, jnp.zeros(())
    for row in range(case.size):
        evidence += posterior.log_evidence(posterior.statistics(**case.take(row)))
        posterior = posterior.condition(**case.take(row))
    _assert_close((posterior, evidence), case.expected)
    _assert_close(case.model.condition(**case.rows, axis=0), posterior)


def _bayes_rule(case: _Case) -> None:
    """Log posterior − log prior + evidence is the log likelihood, so it adds over rows."""
    point = case.expected[0].belief.mean

    def log_likelihood(stats: Any) -> Array:
        posterior, evidence = case.outcome(stats)
        return posterior.belief.log_prob(point) - case.model.belief.log_prob(point) + evidence

    _assert_close(log_likelihood(case.each).sum(), log_likelihood(case.whole))


def _weights_repeat_rows(case: _Case) -> None:
    """Integer weights equal repeated rows."""
    weights = np.arange(case.size) % 3
    repeated = case.outcome(case.pooled(np.repeat(np.arange(case.size), weights)))
    _assert_close(case.outcome(case.pooled(weights=weights)), repeated)


def _scale_reweights(case: _Case) -> None:
    """scale() multiplies the weight of every row."""
    _assert_close(case.outcome((case.whole + case.whole).scale(0.5)), case.expected)


def _masks_drop_rows(case: _Case) -> None:
    """A mask equals dropped rows."""
    kept = np.arange(case.size) % 3 > 0
    _assert_close(case.outcome(case.pooled(mask=kept)), case.outcome(case.pooled(kept)))


def _shards_merge(case: _Case) -> None:
    """Merged shards equal the whole, and each group equals its own rows."""
    ids = np.arange(case.size) % 2
    shards = [case.pooled(ids == group) for group in (0, 1)]
    _assert_close(case.outcome(shards[0] + shards[1]), case.expected)
    grouped = case.model.statistics(**case.rows, groups=ids)
    _assert_close([case.outcome(group) for group in grouped], [case.outcome(s) for s in shards])


def _empty_groups(case: _Case) -> None:
    """An empty group keeps its prior exactly, with evidence 0 and finite gradients."""
    empty = case.model.statistics(**case.rows, groups=np.zeros(case.size, int), num_groups=2)[1]
    for actual, expected in zip(
        *map(jax.tree.leaves, (case.outcome(empty), (case.model, 0.0))), strict=True
    ):
        np.testing.assert_array_equal(actual, expected)
    gradient = jax.jit(jax.grad(relative_evidence))(case.model, empty)
    _assert_close(gradient, jax.tree.map(np.zeros_like, gradient))
    _assert_close(case.outcome(empty + case.whole), case.expected)


def _transformations(case: _Case) -> None:
    """jit, vmap and scan give the same results as plain calls."""
    model = case.model
    pooled = jax.jit(lambda rows: model.statistics(**rows, axis=0))(case.rows)
    _assert_close(case.outcome(pooled), case.expected)

    def step(prior: Model, row: dict[str, Any]) -> tuple[Model, Array]:
        return prior.condition(**row), prior.log_evidence(prior.statistics(**row))

    _assert_close(jax.vmap(step, (None, 0))(model, case.rows), case.outcome(case.each))
    posterior, evidences = jax.lax.scan(step, model, case.rows)
    _assert_close((posterior, evidences.sum()), case.expected)


def _derivatives(case: _Case) -> None:
    """The evidence's gradient and Hessian in the model's fields match finite differences."""
    paths = Names(frozenset(searchable(case.model)), frozenset())
    space = Fields(case.model, paths)
    free = jax.jit(Fields.free_of)(space, case.model)[0]

    def evidence(change: Array) -> Array:
        return space.params_at(free + change).log_evidence(case.whole)

    @jax.jit
    def derivatives(change: Array, direction: Array) -> Any:
        return jax.jvp(jax.value_and_grad(evidence), (change,), (direction,))

    step = float(np.finfo(float_type()).eps) ** (1 / 3)
    for axis in np.eye(len(free), dtype=float_type()):
        (above, _), (below, _), (centre, slopes) = (
            derivatives(k * step * axis, axis) for k in (1, -1, 0)
        )
        central = [
            (np.asarray(a) - np.asarray(b)) / (2 * step) for a, b in zip(above, below, strict=True)
        ]
        _assert_close([np.asarray(centre[1]) @ axis, slopes[1]], central, digits=1 / 3)


_LAWS = {
    _batch_equals_sequential: None,
    _bayes_rule: "weights=",
    _weights_repeat_rows: "weights=",
    _scale_reweights: "scale()",
    _masks_drop_rows: None,
    _shards_merge: None,
    _empty_groups: None,
    _transformations: None,
    _derivatives: None,
}
"""Each law, and the feature without which it does not apply. Weights need independent rows."""
