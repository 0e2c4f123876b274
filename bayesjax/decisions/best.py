"""Which arm is best, and what choosing each would cost, by deterministic quadrature."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core.kernels import jit_with
from bayesjax._core.precision import full_products
from bayesjax.decisions.arms import checked_arms, one_arm, standings
from bayesjax.laws import Continuous, Density
from bayesjax.special import NODES, integrate, map_blocks


def probability_best(belief: Density, *, minimize: bool = False) -> Array:
    """The probability that each arm's parameter is the largest, to within 1e-7.

    Args:
        belief: independent arms on the last batch axis; other axes hold separate experiments.
            A `NormalInverseGamma` compares means. A `Dirichlet` compares its categories, jointly.
        minimize: whether the smallest is best instead.

    Raises:
        ValueError: for a NaN arm. Under `jit`, its whole experiment is NaN instead.

    Examples:
        >>> import bayesjax as bj
        >>> print(probability_best(bj.Beta([51, 68], [951, 934])).round(6))
        [0.05317 0.94683]
    """
    return _each_experiment(_probability_best, checked_arms(belief), bool(minimize))


def expected_loss(belief: Density, *, minimize: bool = False) -> Array:
    """How far each arm is expected to fall short of the best, in the parameter's own unit.

    It is E[max θ − θₖ], or E[θₖ − min θ] with `minimize`, and ∞ where that diverges. The
    arguments are those of `probability_best`.

    Examples:
        >>> import bayesjax as bj
        >>> print(expected_loss(bj.Beta([1, 1], [1, 1])).round(6))
        [0.166667 0.166667]
    """
    return _each_experiment(_expected_loss, checked_arms(belief), bool(minimize))


@jit_with(static=(0, 2))
def _each_experiment(function: Callable[..., Array], arms: Continuous, minimize: bool) -> Array:
    *experiments, count = shape = arms.batch_shape
    rows = jax.tree.map(lambda values: values.reshape(math.prod(experiments), count), arms)
    solve = jax.custom_jvp(lambda experiment: function(experiment, minimize))

    @solve.defjvp
    @full_products()
    def _(primals: tuple[Continuous], tangents: tuple[Continuous]) -> tuple[Array, Array]:
        # An explicit Jacobian lets `grad` past the quadrature's `while_loop`.
        slopes = jax.tree.map(jnp.matmul, jax.jacfwd(function)(*primals, minimize), *tangents)
        return solve(*primals), jax.tree.reduce(jnp.add, slopes)

    return map_blocks(jax.vmap(solve), rows, cost=count * NODES).reshape(shape)


def _offsets(arms: Continuous, leader: Continuous, points: Array) -> tuple[Continuous, Array]:
    """The arms as a column, and for each a row of its offsets at the leader's `points`."""
    column = jax.tree.map(lambda values: values[:, None], arms)
    return column, column._rebased(points[None], leader)


def _oriented(
    values: Array, worse: Array, better: Array, minimize: bool
) -> tuple[Array, Array, Array]:
    """An integrand's values, with its bounds on each side in the order that `integrate` takes."""
    return (values, better, worse) if minimize else (values, worse, better)


def _probability_best(arms: Continuous, minimize: bool) -> Array:
    """∫ densityₖ · Π cdfⱼ over the others, outward from the leading arm."""
    leader = one_arm(arms, standings(arms, jnp.zeros(()), minimize).argmax())

    def integrand(points: Array) -> tuple[Array, Array, Array]:
        offsets, slopes, column = jax.jvp(
            lambda points: _offsets(arms, leader, points)[::-1],
            (points,),
            (jnp.ones_like(points),),
            has_aux=True,
        )
        tails = column._standard.tails(offsets)
        beaten = jnp.maximum(tails.probability(minimize), jnp.finfo(points.dtype).tiny)
        beaten = jax.lax.optimization_barrier(beaten)  # or the product's loop would repeat it
        all_beaten = beaten.prod(0)
        values = jnp.exp(tails.log_density) * slopes / beaten * all_beaten[None]
        return _oriented(values, all_beaten, 1 - all_beaten, minimize)

    shares = integrate(integrand, leader._standard.width, floor=1.0, exact_bounds=True)
    total = shares.sum()
    return jnp.where(
        abs(total - 1) < 40 * jnp.finfo(total.dtype).eps ** 0.55, shares / total, jnp.nan
    )


def _expected_loss(arms: Continuous, minimize: bool) -> Array:
    """The loss of the arm with the best mean is ∫ P(it < x < the best other) dx.

    Every other arm's loss adds the gap in means, so nothing cancels. The integrand is built from
    logarithms, because a heavy tail still matters where its probability has underflowed.
    """
    merit = -arms.mean if minimize else arms.mean
    lead = merit.argmax()
    leader, others = one_arm(arms, lead), jnp.arange(len(merit)) != lead
    width, log_unit = leader._standard.width, leader._log_slope(jnp.zeros(()))

    def integrand(points: Array) -> tuple[Array, Array, Array]:
        column, offsets = _offsets(arms, leader, points)
        tails = column._standard.tails(offsets)
        log_beaten = tails.log_probability(minimize)
        log_ahead = jnp.where(others[:, None], tails.log_probability(not minimize), -jnp.inf)
        log_any_ahead = jnp.where(
            log_ahead.max(0) < -40,
            jax.nn.logsumexp(log_ahead, 0),
            jnp.log(-jnp.expm1(log_beaten.sum(0, where=others[:, None]))),
        )
        log_length = leader._log_slope(points) - log_unit
        reach = abs(points) + width
        behind, ahead = (jnp.exp(log + log_length) for log in (log_beaten[lead], log_any_ahead))
        values = jnp.exp(log_beaten[lead] + log_any_ahead + log_length)
        return _oriented(values, behind * reach, ahead * reach, minimize)

    # With no mean, or two infinite ones in the lead, every loss diverges.
    diverges = jnp.isnan(merit).any() | (jnp.isinf(merit) & (merit == merit[lead]) & others).any()
    least = integrate(integrand, jnp.where(diverges, jnp.nan, width), floor=1e-3 * width)
    losses = least * jnp.exp(log_unit) + jnp.where(others, merit[lead] - merit, 0)
    return jnp.where(diverges & arms.is_valid(), jnp.inf, losses)
