"""The examples, against known figures."""

import pytest

from examples import ab_test, bandit, flights


def test_the_demo_prints_the_known_figures(capsys):
    flights.main()
    printed = capsys.readouterr().out
    assert "327,346 flights with a known delay, under 5,706 flight numbers" in printed
    assert "Beta(alpha=3.235351, beta=10.41235), log evidence -172023.705941" in printed
    losses = [float(line.split()[-1]) for line in printed.splitlines()[-3:]]
    assert losses == pytest.approx([0.520083, 0.523278, 0.546172], abs=1e-9)


def test_the_ab_test_finds_the_simulated_effects(capsys):
    ab_test.main()
    rows = {line.split()[0]: line for line in capsys.readouterr().out.splitlines()}
    assert rows["phone"].endswith("choose B")
    assert rows["tablet"].endswith("choose A")
    assert rows["television"].endswith("keep testing")


def test_the_bandit_learns(capsys):
    bandit.main()
    at_random, regret, found = (float(x.split()[-1]) for x in capsys.readouterr().out.splitlines())
    assert regret < at_random / 5
    assert found > 0.97
