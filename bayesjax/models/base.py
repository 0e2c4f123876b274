"""The contract of a model: statistics, update and evidence, written once for all."""

import abc
import functools
import math
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data, Shape, as_array
from bayesjax._core.checks import (
    checked,
    checked_key,
    checked_shape,
    common_batch_shape,
)
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import Batched, field
from bayesjax.families import Family
from bayesjax.laws import Law
from bayesjax.models import online, prediction
from bayesjax.special import map_evenly
from bayesjax.statistics import Rows, Schema, Statistics, collect

if TYPE_CHECKING:
    from bayesjax.conditioning.observed import Observed
    from bayesjax.distributions import Predictive


class Model[Belief: Family, Stats: Statistics](Batched, abc.ABC):
    """A likelihood, with a batch of beliefs about its parameter.

    A subclass names its `family`, describes its data in a `schema`, and maps its statistics to
    the family's `increment` and to `log_base`. To predict, it adds `draw` and `forecast`.

    Attributes:
        belief: the prior, or after an update the posterior.
    """

    belief: Belief = field()
    family: ClassVar[type[Family]]
    has_own_density: ClassVar[bool] = False
    """Whether `forecast` gives the predictive density more cheaply than one row's evidence."""

    def __init__(self, belief: Belief) -> None:
        self._assign_with(belief)

    def _require_family(self, belief: Belief) -> None:
        require_family(f"The belief of a {type(self).__name__}", belief, self.family)

    def _assign_with(self, belief: Belief, **constants: Data) -> None:
        """Checks and stores the belief and the model's own constants."""
        self._require_family(belief)
        for name, value in constants.items():
            if value is None:
                raise TypeError(f"{name} must be a known constant of the data, not None.")
        own = {
            name: checked(name, value, self.fields[name].support)
            for name, value in constants.items()
        }
        shapes = {k: v.shape[: v.ndim - self.fields[k].event_ndim] for k, v in own.items()}
        shape = common_batch_shape(belief=belief.batch_shape, **shapes)
        self.__dict__.update(vars(self.unchecked(**own).expand(shape)._replace(belief=belief)))

    @property
    @abc.abstractmethod
    def schema(self) -> Schema:
        """The columns that this model reads, and what a row adds to its statistics."""

    @abc.abstractmethod
    def increment(self, stats: Stats) -> Any:
        """The part of the likelihood that involves the parameter, as the family describes it."""

    def log_base(self, stats: Stats) -> Array | None:
        """Σ log ν(x): the rest of the log likelihood. It is None if a summary left it unknown."""
        return jnp.zeros(stats.batch_shape)

    @property
    def future_schema(self) -> Schema:
        """The columns that describe a new row, if they differ from those of an observed one."""
        return self.schema

    def draw(self, key: Array, parameter: Any, *args: Any, **columns: Any) -> Array:
        """One observation from the likelihood at each `parameter`, as floats.

        The model, the parameter and the columns arrive in one batch shape.
        """
        raise NotImplementedError(f"{type(self).__name__} does not define draw().")

    def rough_constants(self, stats: Stats) -> dict[str, Array]:
        """For `fit`: where to start the constants that have a unit, from one axis of groups."""
        return {}

    def likelihood_mean(self, parameter: Any, *args: Any, **columns: Any) -> Array:
        """The mean of one observation at each `parameter`, which a hurdle needs of its amounts."""
        raise NotImplementedError(f"{type(self).__name__} does not define likelihood_mean().")

    def forecast(self, *args: Any, **columns: Any) -> Law:
        """The closed form of the predictive, which gives its moments, tails and quantiles."""
        raise NotImplementedError(f"{type(self).__name__} does not define forecast().")

    def statistics(
        self,
        x: Data,
        *,
        axis: int | tuple[int, ...] | None = None,
        groups: Data = None,
        num_groups: int | None = None,
        weights: Data = None,
        mask: Data = None,
        **columns: Data,
    ) -> Stats:
        """Reduces rows of data to sufficient statistics, which do not depend on the belief.

        More than one observation needs either `axis` or `groups`.

        Args:
            x: the observations.
            axis: the axes to pool, or `()` for one posterior from each element.
            groups: the id of each row's group, from 0.
            num_groups: the number of groups; by default the largest id plus 1. Required when the
                ids are traced.
            weights: the power of each row's likelihood. A weight of 2 counts it twice.
            mask: True for the rows to keep. The others may hold anything.
            **columns: the model's own columns, such as `trials` or `exposure`. Like `weights`
                and `mask`, each is a scalar or has the data's shape.

        Raises:
            ValueError: for a bad value or shape. A traced value cannot raise: a bad row turns its
                group to NaN, and a bad id turns every group.
            TypeError: for data that are not numbers, and for a missing or unknown column.
        """
        columns.update(x=x, groups=groups, weights=weights, mask=mask)
        return collect(Rows(self.schema, columns, axis, num_groups, with_base=True))

    def condition(
        self,
        x: Data,
        *,
        axis: int | tuple[int, ...] | None = None,
        groups: Data = None,
        num_groups: int | None = None,
        weights: Data = None,
        mask: Data = None,
        **columns: Data,
    ) -> Self:
        """The posterior given rows of data: `update(statistics(…))`, without computing log ν.

        The arguments are those of `statistics`, except that a batched model's own size is the
        default `num_groups`.
        """
        columns.update(x=x, groups=groups, weights=weights, mask=mask)
        default_batch = () if groups is None else self.batch_shape
        rows = Rows(self.schema, columns, axis, num_groups, False, default_batch)
        return collect(rows, _update, self)

    def condition_in_place(
        self, x: Data, *, groups: Data, weights: Data = None, mask: Data = None, **columns: Data
    ) -> Self:
        """`condition` on a few rows, at a cost that follows them and not the number of groups.

        The result takes over the memory of this model's belief, so neither this model nor anything
        that shares its arrays can be used again. If the call raises, it is left as it was.
        """
        columns.update(x=x, groups=groups, weights=weights, mask=mask)
        return online.conditioned_in_place(self, columns)

    def expected_statistics(
        self,
        observed: "Observed",
        *,
        count: Data,
        method: str | None = None,
        key: Array | None = None,
        points: int | None = None,
        axis: int | tuple[int, ...] | None = None,
        groups: Data = None,
        num_groups: int | None = None,
        mask: Data = None,
        **columns: Data,
    ) -> Stats:
        """The statistics of `count` observations that follow a distribution.

        Each element of the batch gives its own statistics, unless `axis` or `groups` pools them.
        Those two, `num_groups`, `mask` and the model's columns are as for `statistics`.

        Args:
            observed: a NumPyro distribution, a `Summary`, or a sampler `key -> draw`.
            count: how many observations each distribution stands for.
            method: "closed_form", "sum", "quadrature" or "monte_carlo"; by default the one that
                `expectation_method` names, which is never Monte Carlo.
            key: a random key, which asks for Monte Carlo.
            points: how many terms, nodes or draws to use.

        Raises:
            ValueError: for mass outside the model's support, an infinite moment, or a negative
                count. Traced values give NaN instead.
        """
        from bayesjax.conditioning import expected_statistics

        self.schema.statistics.require_support("expected_statistics()")
        pooling = {"axis": axis, "groups": groups, "num_groups": num_groups, "mask": mask}
        options = (method, key, points)
        return cast(Stats, expected_statistics(self, observed, count, options, pooling, columns))

    def update(self, stats: Stats) -> Self:
        """The posterior given `stats`: a model of the same type. An empty group keeps its prior."""
        self.check_statistics(stats)
        return _update(self, stats)

    def log_evidence(self, stats: Stats) -> Array:
        """The log marginal likelihood of each group's rows, every constant included.

        It is Ω(posterior) − Ω(prior) + Σ log ν(x), and 0 for an empty group.
        """
        self.check_statistics(stats)
        stats.require_log_base()
        return relative_evidence(self, stats)

    def maximum_likelihood(self, stats: Stats) -> Any:
        """Each group's maximum-likelihood parameter, which ignores the belief; NaN if empty."""
        self.check_statistics(stats)
        return _maximum_likelihood(self, stats)

    def predictive(self, **columns: Data) -> "Predictive":
        """The NumPyro distribution of one new observation, with the parameter integrated out.

        Args:
            **columns: the model's own columns for that observation, such as `trials` or
                `exposure`. They broadcast against the batch.
        """
        from bayesjax.distributions import Predictive

        known = self._checked_future(columns)
        shape = self._shape_with(known)
        # `vmap` needs one batch shape, but a copy of a matrix for each new row would be too large.
        model = self if self.has_own_density else self.expand(shape)
        return Predictive(model, self.future_schema.broadcast(known, shape))

    def sample_data(self, key: Array, n: int, **columns: Data) -> Array:
        """A simulated data set for each belief: `n` rows that share one draw of the parameter.

        Args:
            key: a JAX random key.
            n: the number of rows, which are the result's first axis.
            **columns: the model's own columns. Each broadcasts to `(n, *batch_shape)`.
        """
        rows = checked_shape("n", [n]) + self.batch_shape
        known = self._checked_future(columns, rows)
        return self._simulate(checked_key(key), known, self.batch_shape, rows)

    def _checked_future(
        self, columns: dict[str, Data], rows: Shape | None = None
    ) -> dict[str, Array]:
        """The columns of new rows, which must broadcast to `rows` if that is given."""
        known = prediction.checked_columns(self.future_schema, columns)
        for name, column in known.items():
            if rows is not None and prediction.shape_with(self, {name: column}, data=rows) != rows:
                raise ValueError(f"{name} has shape {column.shape}, but the data have {rows}.")
        return known

    def _for_one_row(self) -> Self:
        """A model with the same predictive, and a simpler belief if there is one."""
        return self

    # The predictive reaches the kernels through these, as it lies in a lower layer.
    def _shape_with(self, columns: dict[str, Array]) -> Shape:
        return prediction.shape_with(self, columns)

    def _forecast(self, columns: dict[str, Array]) -> Law:
        return prediction.forecast(self, columns)

    def _simulate(self, key: Array, columns: dict[str, Array], *shapes: Shape) -> Array:
        return prediction.simulate(self, key, columns, *shapes)

    def _log_predictive(self, value: Data, columns: dict[str, Array]) -> Array:
        return prediction.log_predictive(self, as_array("value", value), columns)

    def check_statistics(self, stats: Stats) -> None:
        """Raises unless `stats` come from a model like this one."""
        expected = self.schema.statistics
        if type(stats) is not expected:
            raise TypeError(
                f"A {type(self).__name__} takes {expected.__name__}, not {type(stats).__name__}. "
                "Compute them with this model's statistics() from rows, or expected_statistics() "
                "from a Summary or a distribution; condition() takes raw data."
            )
        width = self.schema.width
        if width is not None and (width,) not in stats.layout.values():
            raise ValueError(
                f"The belief has event shape {self.belief.event_shape}, but the statistics come "
                f"from a model with other categories or dimensions: they hold {stats.layout}."
            )


def require_family(name: str, belief: Any, family: type[Family]) -> None:
    """Raises a `TypeError` unless `belief` is of this family, or a mixture of it."""
    if not isinstance(getattr(belief, "unmixed", None), family):
        found = type(getattr(belief, "unmixed", belief))
        owner = "NumPyro's " if found.__module__.startswith("numpyro") else ""
        raise TypeError(
            f"{name} must be a {'bayesjax.' if owner else ''}{family.__name__}, or a Mixture of "
            f"them, not {owner}{found.__name__}."
        )


def aligned(model: Model, stats: Statistics) -> tuple[Any, Any]:
    """The statistics in the common batch shape, and the model with as many axes.

    What the groups share keeps axes of length 1, so that work on it is done once. In a kernel,
    the check runs once for each compilation.
    """
    shape = common_batch_shape(prior=model.batch_shape, statistics=stats.batch_shape)

    def thin(part: Batched) -> Any:
        return part.expand(part.batch_shape or (1,) * len(shape))

    constants = thin(model._replace(belief=None))
    return constants._replace(belief=thin(model.belief)), stats.expand(shape)


def known_log_base(model: Model, stats: Statistics) -> Array:
    """Σ log ν, or 0 where it is unknown. No hyperparameter depends on it."""
    log_base = model.log_base(stats)
    return jnp.zeros(stats.batch_shape) if log_base is None else log_base


def flat_increment(model: Model, stats: Statistics) -> Any:
    """The increments, in one axis of groups. Outside jit most are the statistics' own arrays."""
    shape = common_batch_shape(prior=model.batch_shape, statistics=stats.batch_shape)
    stats = stats.expand(shape)
    increment = model.increment(stats)
    return jax.tree.map(
        lambda part: part.reshape(math.prod(shape), *part.shape[len(shape) :]), increment
    )


@jit
def _update(model: Any, stats: Statistics) -> Any:
    prior, stats = aligned(model, stats)
    posterior = prior._replace(belief=prior.belief.absorb(prior.increment(stats)))
    # Data could carry a field that an optimiser has stepped out of its support back into it.
    return posterior.expand(stats.batch_shape).spoiled(~model.is_valid())


# A gradient then recomputes its terms instead of storing them, which is faster.
@jit
@functools.partial(jax.checkpoint, prevent_cse=False)
def relative_evidence(model: Model, stats: Statistics) -> Array:
    """The log evidence, less log ν where that is unknown."""
    # An optimiser can step a field out of its support. Both value and gradient must show that.
    valid = model.is_valid()
    parts = model._replace(belief=None), model.belief
    constants, belief = (part.spoiled(~part.is_valid()) for part in parts)
    model, stats = aligned(constants._replace(belief=belief), stats)

    def evidence(model: Model, stats: Statistics) -> Array:
        change = model.belief.log_normalizer_change(model.increment(stats))
        return change + known_log_base(model, stats)

    value = map_evenly(evidence, stats.batch_shape, model, stats)
    return jnp.where(valid, value, jnp.nan)


@jit
def _maximum_likelihood(model: Model, stats: Statistics) -> Any:
    model, stats = aligned(model, stats)
    return model.belief.peak(model.increment(stats))
