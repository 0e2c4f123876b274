"""Online change-point detection (Adams and MacKay, 2007) for many series, with any model.

Each series keeps a few guesses at when its current segment began, with a posterior for each. The
whole run is one `lax.scan`.
"""

from functools import partial

import jax
import jax.numpy as jnp

import bayesjax as bj


@partial(jax.jit, static_argnames="guesses")
def detect(prior: bj.Model, stats: bj.Statistics, hazard: float, guesses: int):
    """Filters statistics of batch shape (periods, series).

    A new segment begins with probability `hazard`. Each period replaces the least probable guess,
    so with as many guesses as periods the result is exact.

    Returns:
        For each period and series: the log evidence so far, the most probable start of the current
        segment, and the probability of that start.
    """
    periods, series = stats.batch_shape
    fresh = prior.expand((series, guesses))

    def step(state, now):
        (models, starts, log_joint), (time, period) = state, now
        new = jnp.arange(guesses)[None] == log_joint.argmin(1, keepdims=True)
        change = jax.nn.logsumexp(log_joint, 1, keepdims=True) + jnp.log(hazard)
        log_joint = jnp.where(new, jnp.where(time == 0, 0, change), log_joint + jnp.log1p(-hazard))
        starts = jnp.where(new, time, starts)
        models = jax.tree.map(partial(jax.vmap(jax.vmap(jnp.where)), new), fresh, models)

        period = period.reshape((series, 1)).expand((series, guesses))
        log_joint += models.log_evidence(period)
        total = jax.nn.logsumexp(log_joint, 1)
        best = starts[jnp.arange(series), log_joint.argmax(1)]
        return (models.update(period), starts, log_joint), (
            total,
            best,
            jnp.exp(log_joint.max(1) - total),
        )

    unused = jnp.full((series, guesses), -jnp.inf)
    first = fresh, jnp.zeros((series, guesses), int), unused
    return jax.lax.scan(step, first, (jnp.arange(periods), stats))[1]


def main() -> None:
    periods, series = 200, 1000
    keys = jax.random.split(jax.random.key(0), 3)
    changes = jax.random.randint(keys[0], (series,), 50, 150)
    after = jnp.arange(periods)[:, None] >= changes[None]
    streams = {
        "counts whose rate triples": (
            bj.PoissonModel(bj.Gamma(2.0, 0.3)),
            jax.random.poisson(keys[1], jnp.where(after, 12.0, 4.0)),
        ),
        "readings whose spread quadruples": (
            bj.NormalModel(bj.NormalInverseGamma(0.0, 0.1, 1.0, 1.0)),
            jax.random.normal(keys[2], after.shape) * jnp.where(after, 4.0, 1.0),
        ),
    }
    print(f"Share of {series:,} series whose change is placed within 3 periods:")
    for name, (model, x) in streams.items():
        _, starts, _ = detect(model, model.statistics(x, axis=()), hazard=0.005, guesses=32)
        print(f"  {name}: {(abs(starts[-1] - changes) <= 3).mean():.2f}")


if __name__ == "__main__":
    main()
