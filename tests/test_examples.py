"""The examples, against known figures."""

import datetime
import itertools

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bayesjax as bj
from examples import ab_test, bandit, change_points, daily_job, flights
from tests.catalogue import CASES, assert_trees_close


@pytest.fixture(scope="module")
def planned():
    return flights.read_flights()[["month", "day", "carrier", "flight", "late"]]


@pytest.mark.slow
def test_the_demo_prints_the_known_figures(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flights.main()
    printed = capsys.readouterr().out
    assert "327,346 flights with a known delay, under 5,706 flight numbers" in printed
    assert "Beta(alpha=3.235351, beta=10.41235), log evidence -172023.705941" in printed
    losses = [float(line.split()[-1]) for line in printed.splitlines()[-3:]]
    assert losses == pytest.approx([0.520083, 0.523278, 0.546172], abs=1e-9)


@pytest.mark.parametrize(
    "library",
    [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas],
    ids=["pandas", "polars", "arrow"],
)
def test_twelve_shuffled_batches_and_a_saved_file_give_the_same_fit(library, planned, tmp_path):
    table, path = flights.EMPTY, tmp_path / "state.npz"
    for _, month in planned.sample(frac=1, random_state=0).groupby("month", sort=False):
        bj.save(path, table.update(library(month), x="late"))
        table = bj.load(path)
    table = table.fit()
    assert_trees_close(table.model, [3.235351, 10.412349], 0, 1e-6)
    assert table.log_evidence == pytest.approx(-172023.705941, abs=1e-6)
    assert np.asarray(table.summary()["missing"]).sum() == 9430


@pytest.mark.slow
def test_the_daily_job_does_not_count_a_day_twice(planned, tmp_path):
    path = tmp_path / "state.npz"
    for day in (1, 2, 2):
        table = daily_job.run(path, datetime.date(2013, 1, day), planned)
    first, second = (planned.query(f"month == 1 and day == {day}").late.count() for day in (1, 2))
    expected = first * 0.5 ** (1 / daily_job.HALF_LIFE_DAYS) + second
    assert table.summary()["count"].sum() == pytest.approx(expected)


@pytest.mark.slow
def test_the_ab_test_finds_the_simulated_effects(capsys):
    ab_test.main()
    rows = {line.split()[0]: line for line in capsys.readouterr().out.splitlines()}
    assert rows["phone"].endswith("choose B")
    assert rows["tablet"].endswith("choose A")
    assert rows["television"].endswith("keep testing")


@pytest.mark.slow
def test_the_bandit_learns(capsys):
    bandit.main()
    at_random, regret, found = (float(x.split()[-1]) for x in capsys.readouterr().out.splitlines())
    assert regret < at_random / 5
    assert found > 0.97


@pytest.mark.slow
def test_change_points_equal_a_sum_over_every_segmentation():
    case = CASES["vectors"]
    model, x = case.model, case.rows(4)["x"] * [[1], [1], [5], [5]]
    changes = np.array(list(itertools.product([0, 1], repeat=3)))
    segments = np.column_stack([np.zeros(8, int), changes.cumsum(1)])
    evidence = [
        model.log_evidence(model.statistics(x, groups=ids, num_groups=4)).sum() for ids in segments
    ]
    joint = np.exp(evidence) * np.where(changes, 0.2, 0.8).prod(1)
    total, start, probability = change_points.detect(
        model, model.statistics(x[:, None], axis=()), 0.2, 4
    )
    by_start = np.bincount((segments == segments[:, -1:]).argmax(1), joint) / joint.sum()
    assert start[-1, 0] == by_start.argmax()
    assert_trees_close((total[-1, 0], probability[-1, 0]), (np.log(joint.sum()), by_start.max()))
