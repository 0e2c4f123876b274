"""The demo, against figures computed independently with SciPy."""

import pytest

from examples import flights


def test_the_demo_prints_the_known_figures(capsys):
    flights.main()
    printed = capsys.readouterr().out
    assert "327,346 flights with a known delay, under 5,706 flight numbers" in printed
    assert "Beta(alpha=3.235351, beta=10.41235), log evidence -172023.705941" in printed
    losses = [float(line.split()[-1]) for line in printed.splitlines()[-3:]]
    assert losses == pytest.approx([0.520083, 0.523278, 0.546172], abs=1e-9)
