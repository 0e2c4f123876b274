"""Float64 work on data that is already on a GPU, against PyTorch and CuPy on the same card."""

import argparse
import gc
import os
import time

# JAX would otherwise take three quarters of the card before the peers get any.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import cupy as cp
import jax
import jax.numpy as jnp
import numpy as np
import torch
from cupyx.scipy import special

import bayesjax as bj
from benchmarks.data import MILLION
from benchmarks.harness import Job, print_table

MODEL, KEY = bj.BinomialModel(bj.Beta(3.0, 10.0)), jax.random.key(0)


def finished(call):
    """The harness waits for JAX alone."""

    def waiting():
        result = call()
        torch.cuda.synchronize()
        cp.cuda.Device().synchronize()
        return result

    return waiting


def on_host(result):
    """The first values of each array, whichever library holds it."""
    return [np.asarray(jnp.from_dlpack(part).ravel()[:100_000]) for part in jax.tree.leaves(result)]


def binomial_counts(groups):
    rng = cp.random.RandomState(0)
    trials = cp.ceil(rng.lognormal(4.0, 1.2, groups)).clip(1, 1e4)
    x = rng.binomial(trials.astype(cp.int64), rng.beta(3.0, 10.0, groups), groups).astype(
        cp.float64
    )
    cp.cuda.Device().synchronize()
    return x, trials


def parameters(size):
    a, b = (10 ** cp.random.RandomState(seed).uniform(-0.3, 4, size) for seed in (0, 1))
    cp.cuda.Device().synchronize()
    return a, b


def update(scale):
    x, trials = binomial_counts(int(100 * MILLION * scale))
    stats = MODEL.statistics(x, trials=trials, axis=())
    prior, block = MODEL.update(stats), torch.from_dlpack(cp.zeros(3 * len(x)))
    # An update reads four numbers for each posterior and writes two, as this copy does.
    peers = {"a copy of as many bytes": finished(block.clone)}
    return Job(lambda: prior.update(stats), peers, 0.7, digest=lambda _: 0)


def bernoulli_rows(scale, skewed):
    rows, groups, rng = int(1000 * MILLION * scale), MILLION, cp.random.RandomState(0)
    ids, hits = rng.randint(0, groups, rows, cp.int32), rng.rand(rows) < 0.2
    ids = ids * (rng.rand(rows) < 0.5) if skewed else ids
    cp.cuda.Device().synchronize()
    model, (own_ids, own_hits) = (
        bj.BernoulliModel(bj.Beta(1.0, 1.0)),
        map(torch.from_dlpack, (ids, hits)),
    )

    def index_add():
        one = torch.ones((), dtype=torch.int32, device=own_ids.device)
        return one.new_zeros(2 * groups).index_add_(0, 2 * own_ids + own_hits, one.expand(rows))

    peers = {
        "torch.bincount": lambda: torch.bincount(2 * own_ids + own_hits, minlength=2 * groups),
        "index_add": index_add,
        "cupy.bincount": lambda: cp.bincount(2 * ids + hits, minlength=2 * groups),
    }
    return Job(
        lambda: model.statistics(hits, groups=ids, num_groups=groups).counts,
        {name: finished(call) for name, call in peers.items()},
        2,
        digest=on_host,
    )


def evidence(scale):
    x, trials = binomial_counts(int(100 * MILLION * scale))
    stats, (k, n) = MODEL.statistics(x, trials=trials, axis=()), map(torch.from_dlpack, (x, trials))
    ours = jax.jit(jax.value_and_grad(lambda model, stats: model.log_evidence(stats).sum()))
    log_base = (torch.lgamma(n + 1) - torch.lgamma(k + 1) - torch.lgamma(n - k + 1)).sum()

    def peer():
        a, b = (k.new_tensor(value, requires_grad=True) for value in (3.0, 10.0))

        def log_beta(a, b):
            return torch.lgamma(a) + torch.lgamma(b) - torch.lgamma(a + b)

        total = log_beta(a + k, b + (n - k)).sum() - len(k) * log_beta(a, b) + log_base
        return total.detach(), *torch.autograd.grad(total, (a, b))

    return Job(
        lambda: ours(MODEL, stats), {"PyTorch": finished(peer)}, 3, rtol=1e-6, digest=on_host
    )


def intervals(scale):
    a, b = parameters(int(10 * MILLION * scale))
    peer = finished(lambda: [special.betaincinv(a, b, p) for p in (0.025, 0.975)])
    return Job(bj.Beta(a, b).interval, {"cupyx": peer}, 2, rtol=1e-8, digest=on_host)


def draws(scale):
    a, b = parameters(int(100 * MILLION * scale))
    belief, law = (
        bj.Beta(a, b),
        torch.distributions.Beta(*map(torch.from_dlpack, (a, b)), validate_args=False),
    )
    peers = {
        "PyTorch": finished(law.sample),
        "CuPy": finished(lambda: cp.random.beta(a, b, len(a))),
    }

    def deciles(values):
        return np.quantile(on_host(belief.cdf(values)), np.arange(1, 10) / 10)

    return Job(lambda: belief.sample(KEY), peers, 1, atol=0.01, digest=deciles)


def fit_seconds(scale):
    x, trials = binomial_counts(int(100 * MILLION * scale))
    stats, times = MODEL.statistics(x, trials=trials, axis=()), []
    for _ in range(6):
        start = time.perf_counter()
        result = jax.block_until_ready(bj.fit(MODEL, stats))
        times.append(time.perf_counter() - start)
    np.testing.assert_allclose(jax.tree.leaves(result.model), [3, 10], rtol=0.05)
    return times[0], np.median(times[1:])


def afresh(make_job, *arguments):
    """Each library keeps the memory that it has freed, which the others need."""

    def make():
        gc.collect()
        torch.cuda.empty_cache()
        cp.get_default_memory_pool().free_all_blocks()
        return make_job(*arguments)

    return make


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="of every size, for a small card")
    scale = parser.parse_args().scale
    jobs = {
        "Update 100M posteriors": afresh(update, scale),
        "1e9 Bernoulli rows into 1M groups": afresh(bernoulli_rows, scale, False),
        "The same, half in one group": afresh(bernoulli_rows, scale, True),
        "100M evidences with their gradient": afresh(evidence, scale),
        "10M Beta intervals": afresh(intervals, scale),
        "100M Beta draws": afresh(draws, scale),
    }
    print(f"Sizes are scaled by {scale:g}.")
    print_table(jobs, 3.0)
    cold, warm = afresh(fit_seconds, scale)()
    print(f"\nFit a prior to 100M groups: {warm:.3f} s warm, {cold:.1f} s cold (target: under 1 s)")


if __name__ == "__main__":
    main()
