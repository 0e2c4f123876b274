"""The import and a first `fit`, each in a new process, beside `import jax`. Run it as a module."""

import compileall
import statistics
import subprocess
import sys
from pathlib import Path

ROUNDS = 7

IMPORTS = {
    f"import {name}": f"start = perf_counter(); import {name}" for name in ("jax", "bayesjax")
}
FIRST_FIT = """
import numpy as np, bayesjax as bj
rng = np.random.default_rng(0)
model, trials = bj.BinomialModel(bj.Beta(1.0, 1.0)), rng.integers(1, 200, {groups})
stats = model.statistics(rng.binomial(trials, rng.beta(2, 7, trials.size)), trials=trials, axis=())
start = perf_counter()
bj.fit(model, stats).log_evidence.block_until_ready()
"""


def seconds(code: str) -> float:
    program = f"from time import perf_counter\n{code}\nprint(perf_counter() - start)"
    return float(subprocess.check_output([sys.executable, "-c", program]))


def main() -> None:
    # As pip does on installing, and has done for JAX. An import may be set not to.
    compileall.compile_dir(Path(__file__).parents[1] / "bayesjax", quiet=1)
    programs = IMPORTS | {
        f"first fit, {groups:,} groups": FIRST_FIT.format(groups=groups) for groups in (100, 10**6)
    }
    rounds = [list(map(seconds, programs.values())) for _ in range(ROUNDS)]
    medians = list(map(statistics.median, zip(*rounds, strict=True)))
    for name, median in zip(programs, medians, strict=True):
        print(f"{name}: {median:.2f} s, {median / medians[0]:.2f} times the import")


if __name__ == "__main__":
    main()
