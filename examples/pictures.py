"""Where the examples put their plots."""

from pathlib import Path

from matplotlib.figure import Figure


def save(figure: Figure, name: str) -> None:
    path = Path("plots", f"{name}.png")
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=120, bbox_inches="tight")
    print(f"Drew {path}")
