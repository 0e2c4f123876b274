"""What needs a process of its own: import, 32-bit mode and peak memory."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest


def run(code, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "JAX_ENABLE_X64"} | variables
    command = [sys.executable, "-W", "error", "-c", textwrap.dedent(code)]
    done = subprocess.run(
        command, env=environment, cwd=Path(__file__).parents[1], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_import_turns_on_float64_and_nothing_else():
    run("""
        import sys, jax
        before = dict(jax.config.values)
        import bayesjax
        assert {k for k, v in before.items() if jax.config.values[k] != v} == {"jax_enable_x64"}
        assert not {"optax", "numpyro", "narwhals", "matplotlib", "tqdm"} & set(sys.modules)
    """)


def test_every_thread_follows_a_scoped_switch_to_float64():
    run(
        """
        import jax, numpy as np, bayesjax as bj
        x = 1e9 + np.random.default_rng(0).normal(size=1_200_000)
        with jax.enable_x64(True):
            stats = bj.NormalModel(bj.NormalInverseGamma(0, 1, 1, 1)).statistics(x, axis=0)
            np.testing.assert_allclose(stats.m2, len(x) * (x - 1e9).var(), 1e-11)
        """,
        JAX_ENABLE_X64="0",
    )


@pytest.mark.slow
def test_float32_counts_exactly_and_refuses_what_does_not_fit():
    run(
        """
        import jax, numpy as np, pytest, bayesjax as bj

        ones, ids = np.ones(20_000_000, np.float32), np.zeros(20_000_000, np.int64)
        bernoulli, poisson = bj.BernoulliModel(bj.Beta(1, 1)), bj.PoissonModel(bj.Gamma(1, 1))
        assert bernoulli.belief.alpha.dtype == np.float32

        def totals(x, ids):
            found = []
            for layout in ({"groups": ids, "num_groups": 10**7}, {"axis": 0}):
                sums = poisson.statistics(x, **layout)
                found += [bernoulli.statistics(x, **layout).counts, sums.events, sums.exposure]
            return [total.max() for total in found]

        for call in (totals, jax.jit(totals)):
            assert list(map(int, call(ones, ids))) == [20_000_000] * 6
        for columns in ({"x": [2**31], "axis": 0}, {"x": [1], "groups": [2**32 + 1]}):
            with pytest.raises(ValueError, match="does not fit in 32 bits"):
                poisson.statistics(**columns)

        with pytest.raises(ValueError, match="must be a whole number"):
            poisson.statistics(1e7 + 0.5)
        far = bernoulli.statistics([1], groups=[2.0**24 + 1])
        assert far.batch_shape == (2**24 + 2,) and far[-1].successes == 1
        """,
        JAX_ENABLE_X64="0",
    )


@pytest.mark.slow
def test_float32_weights_of_zero_and_count_quantiles():
    run(
        """
        import jax, numpy as np, pytest, bayesjax as bj
        from scipy import stats

        def mean(factor):
            model = bj.NormalModel(bj.NormalInverseGamma(0, 1, 1, 1))
            weights = factor * np.float32([1e-9, 1e-9, 0])
            return model.statistics([1.0, 3, 1e15], axis=0, weights=weights).mean

        assert float(jax.value_and_grad(mean)(1.0)[0]) == pytest.approx(2)
        law, peer = bj.NegativeBinomialModel(bj.Beta(60, 40)), stats.betanbinom(3, 60, 40)
        tail = 2.0**-23
        assert law.predictive(successes=3).icdf(1 - tail) == peer.isf(tail)
        far = bj.BinomialModel(bj.Beta(60, 4000)).predictive(trials=100_000).sf([0, 5000, 90_000])
        np.testing.assert_allclose(far, [1, 0, 0], 0, 1e-18)
        """,
        JAX_ENABLE_X64="0",
    )


@pytest.mark.slow
def test_float32_accuracy():
    run(
        """
        import numpy as np, pytest, bayesjax as bj
        from bayesjax.testing import check_model
        from tests import oracles
        from tests.catalogue import CASES

        rng = np.random.default_rng(0)
        alpha, beta = (10 ** rng.uniform(-3, 15, (2, 500))).astype(np.float32)
        trials = (10 ** rng.uniform(0, 7, 500)).astype(int)
        x = rng.binomial(trials, alpha / (alpha + beta))
        model = bj.BinomialModel(bj.Beta(alpha, beta))
        values = np.asarray(model.log_evidence(model.statistics(x, trials=trials, axis=())))
        for a, b, k, n, value in zip(alpha, beta, x, trials, values):
            truth = oracles.dirichlet_multinomial(oracles.exact(a, b), oracles.exact(k, n - k))
            assert abs(float(value) - truth) <= 1e-5 * max(1, abs(truth)) + 1e-6 * n

        readings = (1e4 + rng.normal(size=3_000_000)).astype(np.float32)
        normal = CASES["normal"].model
        moments = normal.statistics(readings, groups=0 * readings, num_groups=10**6)[0]
        np.testing.assert_allclose(moments.m2 / moments.count, readings.var(dtype=float), 1e-5)

        model = bj.BinomialModel(bj.Beta(1, 1))
        result = bj.fit(model, model.statistics([1, 9, 3, 15, 0, 6], trials=20, axis=()))
        assert result.converged and not result.at_boundary
        np.testing.assert_allclose(result.model.belief.alpha, 0.68983, 1e-3)
        with pytest.warns(bj.BoundaryWarning):
            bj.fit(model, model.statistics([5, 5, 5], trials=10, axis=()))
        noise = 1 / rng.gamma(3, 1, 50_000)
        x = rng.normal(rng.normal(0, np.sqrt(2 * noise)), np.sqrt(noise), (5, len(noise)))
        result = bj.fit(normal, normal.statistics(x, axis=0))
        assert result.converged and not result.at_boundary
        np.testing.assert_allclose(result.model.belief.kappa, 0.5, 0.03)
        check_model(normal, **CASES["normal"].rows(7))
        """,
        JAX_ENABLE_X64="0",
    )


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_memory_follows_the_groups_not_the_rows():
    run("""
        import re, numpy as np, bayesjax as bj

        def peak_megabytes():
            with open("/proc/self/status") as status:
                return int(re.search(r"VmHWM:\\s*(\\d+)", status.read())[1]) / 1024

        size = 50_000_000
        x, ids, mask = np.ones(size, np.float32), np.ones(size, np.int32), np.ones(size, bool)
        model = bj.NormalModel(bj.NormalInverseGamma(0, 1, 1, 1))

        def count(rows):
            return model.statistics(x[:rows], groups=ids[:rows], mask=mask[:rows]).count[1]

        count(size // 10)
        before = peak_megabytes()
        assert count(size) == size
        assert peak_megabytes() - before < 50  # one float64 copy of x would take 400
    """)


@pytest.mark.slow
def test_float32_answers_keep_their_stated_accuracy():
    run(
        """
        import numpy as np, bayesjax as bj
        from scipy import stats

        rng = np.random.default_rng(0)
        a, b, p = np.float32([*10 ** rng.uniform(-2, 7, (2, 500)), rng.uniform(0.001, 0.999, 500)])
        belief, peer = bj.Gamma(a, b), stats.gamma(a.astype(float), scale=1 / b.astype(float))
        x = np.asarray(belief.quantile(p), float)
        np.testing.assert_allclose(x, peer.ppf(p.astype(float)), rtol=1e-3, atol=1e-30)
        np.testing.assert_allclose(belief.cdf(x), peer.cdf(x), atol=1e-5)
        assert abs(bj.probability_best(bj.Beta([51, 68], [951, 934]))[1] - 0.9468295) < 1e-5

        import numpyro.distributions as dist

        for law in (dist.LogNormal(), dist.Pareto(1.0, 3.0)):
            assert abs(bj.expectation(law, law) + law.entropy()) < 1e-4
        """,
        JAX_ENABLE_X64="0",
    )


@pytest.mark.slow
def test_float32_intervals_of_little_mass():
    run(
        """
        import numpy as np, bayesjax as bj
        from scipy import special, stats

        rng = np.random.default_rng(0)
        centre, width = rng.uniform(-9, 6, 500), 10 ** rng.uniform(-2.5, 1, 500)
        lower, upper = np.float32(special.expit([centre - width, centre + width / 2]))
        for mass in (0.03, 3e-3, 1e-4):
            belief = bj.Beta.from_interval(lower, upper, mass)
            peer = stats.beta(np.float64(belief.alpha), np.float64(belief.beta))
            tails = peer.cdf(lower), peer.sf(upper)
            np.testing.assert_allclose(tails, (1 - mass) / 2, rtol=0, atol=1e-5)
        """,
        JAX_ENABLE_X64="0",
    )


@pytest.mark.slow
def test_float32_lifts_near_minus_one():
    run(
        """
        import numpy as np, bayesjax as bj
        from scipy import stats

        rng, p = np.random.default_rng(0), np.array([[0.025], [0.5], [0.975]])
        ratio = 10 ** rng.uniform(-6, -1, 30) * rng.choice([-1, 1], 30)
        loc = np.float32(np.c_[np.ones(30), ratio] * 10 ** rng.uniform(-2, 3, (30, 1)))
        scale = np.float32(abs(loc) * 10 ** rng.uniform(-2.5, [-1.2, 0], (30, 2)))
        # The control is surely positive, so a quantile of the ratio solves Fieller's quadratic.
        (m, n), (s, t), z = np.float64(loc.T), np.float64(scale.T), stats.norm.ppf(p)
        root = z * np.sqrt((m * t) ** 2 + (n * s) ** 2 - (z * s * t) ** 2)
        exact = (m * n + root) / (m**2 - (z * s) ** 2) - 1
        found = bj.lift(bj.Normal(loc, scale)).quantile(p)
        np.testing.assert_allclose(found, exact, rtol=0, atol=2e-6)
        """,
        JAX_ENABLE_X64="0",
    )
