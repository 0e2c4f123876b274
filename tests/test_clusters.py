"""Real processes on loopback give the answer of a single one."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import dask.dataframe as dd
import pytest
from distributed import Client, LocalCluster

from benchmarks.loopback import free_address
from tests.test_tables import EMPTY, assert_same, clicks

PROCESS = """
import sys, jax, numpy as np, pytest
from benchmarks.loopback import join
join(sys.argv[2], 2, rank := int(sys.argv[1]))
import bayesjax as bj
from jax.sharding import NamedSharding, PartitionSpec

rng = np.random.default_rng(0)
ids = rng.integers(0, 40, 20_000)
hits, sizes = rng.random(20_000) < (ids + 5) / 50, rng.normal(1e9, 1, 20_000)
rates, normal = bj.BernoulliModel(bj.Beta(1, 1)), bj.NormalModel(bj.NormalInverseGamma(0, 1, 1, 1))
counts, moments = rates.statistics(hits, groups=ids), normal.statistics(sizes, groups=ids)

def check(reduce):
    merged = reduce(rates, hits)
    np.testing.assert_array_equal(merged.counts, counts.counts)
    np.testing.assert_allclose(reduce(normal, sizes).m2, moments.m2, 1e-10)
    return merged

own = np.s_[:3, 3:][rank]
layout = {"groups": ids[own], "num_groups": 40}
check(lambda model, x: bj.sum_over_processes(model.statistics(x[own], **layout)))
with pytest.raises(ValueError, match="same num_groups"):
    bj.sum_over_processes(counts[: 5 + rank])

sharding = NamedSharding(jax.make_mesh((2,), ("rows",)), PartitionSpec("rows"))
def spread(column):
    return jax.make_array_from_process_local_data(sharding, np.split(np.asarray(column), 2)[rank])
merged = check(lambda model, x: model.statistics(spread(x), groups=spread(ids)))
expected = bj.fit(rates, counts).model.belief.alpha
for statistics in (merged, jax.tree.map(spread, counts)):
    np.testing.assert_allclose(bj.fit(rates, statistics).model.belief.alpha, expected, 1e-8)
"""


@pytest.mark.slow
def test_two_jax_processes():
    address = free_address()
    options = {"cwd": Path(__file__).parents[1], "stderr": subprocess.PIPE, "text": True}
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", PROCESS, rank, address],
            **options,
        )
        for rank in "01"
    ]
    try:
        errors = [process.communicate(timeout=300)[1] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0], errors


def dying_once(part, marker, partition_info=None):
    if partition_info and partition_info["number"] == 7 and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return part


@pytest.mark.slow
@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_dask_survives_a_worker_that_is_killed_midway(tmp_path):
    frame, marker = clicks(5000, items=300), tmp_path / "killed"
    parts = dd.from_pandas(frame, 20)
    parts = parts.map_partitions(dying_once, marker, meta=parts._meta)
    before = EMPTY.update(frame[:100], x="hit", weights="w")
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster):
        table = before.update(parts, x="hit", weights="w")
    assert marker.exists()
    assert_same(table, before.update(frame, x="hit", weights="w"))
