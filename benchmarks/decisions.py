"""Two-arm tests, from their counts."""

import numpy as np
from bayesian_testing.experiments import BinaryDataTest

import bayesjax as bj
from benchmarks.harness import Job

TESTS, PEER_TESTS = 10_000, 100


def two_arm_tests(with_loss: bool) -> Job:
    """The peer's 20,000 draws give P(best) to about 0.004. It always computes the loss too."""
    rng = np.random.default_rng(0)
    trials = (10 ** rng.uniform(1, 6, (TESTS, 1)) * rng.uniform(1, 2, (TESTS, 2))).astype(int)
    x = rng.binomial(trials, rng.beta(2, 30, (TESTS, 1)) * np.array([1, 1.05]))
    model = bj.BinomialModel(bj.Beta(0.5, 0.5))

    def ours():
        belief = model.condition(x, trials=trials, axis=()).belief
        return bj.probability_best(belief), bj.expected_loss(belief) if with_loss else None

    def one(successes, totals):
        test = BinaryDataTest()
        for name, positives, total in zip("AB", successes, totals, strict=True):
            test.add_variant_data_agg(name, total, positives)
        return list(test.eval_simulation(seed=0)[0].values())

    def peer():
        return np.array(
            list(map(one, x[:PEER_TESTS].tolist(), trials[:PEER_TESTS].tolist(), strict=True))
        ), None

    return Job(
        ours,
        {"bayesian-testing": peer},
        target=None if with_loss else 100,
        atol=0.02,
        digest=lambda result: result[0][:PEER_TESTS],
        peer_share=PEER_TESTS / TESTS,
    )


JOBS = {
    "P(best) for 10,000 two-arm tests": lambda: two_arm_tests(with_loss=False),
    "P(best) and expected loss for those tests": lambda: two_arm_tests(with_loss=True),
}
