"""Thompson sampling on many simulated Bernoulli bandits. The whole loop is one `lax.scan`."""

import jax
import jax.numpy as jnp

import bayesjax as bj

BANDITS, ROUNDS = 200, 2_000
TRUE_RATES = jnp.array([0.10, 0.15, 0.20, 0.25, 0.35])


def play(model: bj.BernoulliModel, key: jax.Array) -> tuple[bj.BernoulliModel, jax.Array]:
    """One pull of every bandit: the new posteriors, and the mean regret."""
    choice_key, reward_key = jax.random.split(key)
    arm = bj.thompson_sample(choice_key, model.belief)
    rewards = jax.random.bernoulli(reward_key, TRUE_RATES[None], model.batch_shape)
    pulled = jax.nn.one_hot(arm, len(TRUE_RATES), dtype=bool)
    return model.condition(rewards, mask=pulled, axis=()), TRUE_RATES.max() - TRUE_RATES[arm].mean()


def main() -> None:
    prior = bj.BernoulliModel(bj.Beta(1.0, 1.0)).expand((BANDITS, len(TRUE_RATES)))
    posterior, regret = jax.lax.scan(play, prior, jax.random.split(jax.random.key(0), ROUNDS))

    at_random = TRUE_RATES.max() - TRUE_RATES.mean()
    found = (bj.probability_best(posterior.belief).argmax(-1) == TRUE_RATES.argmax()).mean()
    print(f"Regret after {ROUNDS:,} rounds, choosing at random: {ROUNDS * at_random:.0f}")
    print(f"Regret with Thompson sampling: {regret.sum():.0f}")
    print(f"Share of {BANDITS} bandits that favour the best arm: {found:.2f}")


if __name__ == "__main__":
    main()
