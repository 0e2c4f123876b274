"""A segmented A/B test on simulated visits: one analysis for each segment, all in one batch."""

import numpy as np

import bayesjax as bj

SEGMENTS = ["desktop", "phone", "tablet", "television"]
TRAFFIC = [0.38, 0.55, 0.06, 0.01]
TRUE_RATES = np.array([[0.050, 0.050], [0.030, 0.036], [0.040, 0.030], [0.020, 0.022]])
TOLERATED_LOSS = 1e-4
"""The expected cost of a wrong choice, in conversions per visit, below which a test can stop."""


def simulate(visits: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The segment, the arm and the outcome of each visit."""
    rng = np.random.default_rng(0)
    segment, arm = rng.choice(len(SEGMENTS), visits, p=TRAFFIC), rng.integers(0, 2, visits)
    return segment, arm, rng.random(visits) < TRUE_RATES[segment, arm]


def main() -> None:
    segment, arm, converted = simulate(200_000)

    model = bj.BernoulliModel(bj.Beta(1.0, 24.0))
    cells = model.statistics(converted, groups=2 * segment + arm, num_groups=2 * len(SEGMENTS))
    stats = cells.reshape((len(SEGMENTS), 2))
    belief = model.update(stats).belief

    best, loss = bj.probability_best(belief), bj.expected_loss(belief)
    lower, upper = bj.lift(belief).interval(0.95)
    evidence = bj.log_bayes_factor(model, stats)

    print("segment     P(B best)  lift of B, 95%  log Bayes factor  decision")
    for row, name in enumerate(SEGMENTS):
        settled = loss[row].min() < TOLERATED_LOSS
        decision = f"choose {'AB'[loss[row].argmin()]}" if settled else "keep testing"
        print(
            f"{name:<11} {best[row, 1]:>9.3f}  {lower[row]:>+6.0%} to {upper[row]:>+4.0%}  "
            f"{evidence[row]:>16.1f}  {decision}"
        )


if __name__ == "__main__":
    main()
