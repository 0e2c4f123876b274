"""Each of the plots, on simulated data."""

import jax
import numpy as np
from matplotlib.figure import Figure

import bayesjax as bj
from examples.pictures import save


def main() -> None:
    rng = np.random.default_rng(0)
    trials = np.ceil(rng.lognormal(3, 1.2, 80))
    shops = {"shop": [f"shop {i}" for i in range(80)], "visits": trials}
    shops["sales"] = rng.binomial(trials.astype(int), rng.beta(4, 12, 80))
    table = bj.PosteriorTable(bj.BinomialModel(bj.Beta(1.0, 1.0)), by="shop")
    table = table.update(shops, x="sales", trials="visits").fit()
    coin, flips, seen = (
        bj.BernoulliModel(bj.Beta(1.0, 1.0)),
        rng.random(200) < 0.3,
        [0, 5, 20, 60, 200],
    )
    counts = rng.negative_binomial(3, 0.4, 400)

    figure = Figure(figsize=(12, 11), layout="constrained")
    axes = iter(figure.subplot_mosaic("AABBCC;DDDEEE;FFFGGG").values())
    drawn = {
        "prior_and_posterior": (table.model, table["shop 6"]),
        "sequence": (
            [coin.condition(flips[:n], axis=0) for n in seen],
            [f"{n} flips" for n in seen],
        ),
        "simplex": (bj.Dirichlet([9.0, 4.0, 6.0]), ["win", "draw", "lose"]),
        "shrinkage": (table,),
        "evidence_surface": (table,),
        "predictive_check": (
            bj.PoissonModel(bj.Gamma(1.0, 1.0)).condition(counts, axis=0),
            counts,
            jax.random.key(0),
        ),
    }
    for name, arguments in drawn.items():
        getattr(bj.plots, name)(*arguments, ax=next(axes)).set_title(name)
    bj.plots.ranked_intervals(table, top=12, ax=next(axes)).set_title("ranked_intervals")
    save(figure, "gallery")


if __name__ == "__main__":
    main()
