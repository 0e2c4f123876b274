"""Newton steps for a batch of problems, made safe where the loss is flat or curves the wrong way.

A curvature is replaced by its size, and by `floor` if that is larger. So every step goes
downhill, and a direction in which only rounding error is left stays where it is. The arrays are
NumPy's or JAX's, with the problems on their first axis.
"""

from typing import Any, NamedTuple


class Inverse(NamedTuple):
    """The inverse Hessian, as diag(independent) + Σ sign · direction · directionᵀ.

    Attributes:
        flattest: the least curvature, in coordinates that have no unit.
        unit: the length of such a coordinate.
        lowest: the least curvature with its sign, and `way_out` its direction.
    """

    independent: Any
    directions: Any
    signs: Any
    flattest: Any
    unit: Any
    lowest: Any
    way_out: Any

    def applied(self, vector: Any) -> Any:
        xp = vector.__array_namespace__()
        along = self.signs * xp.einsum("nrp,np->nr", self.directions, vector)
        return self.independent * vector + xp.einsum("nr,nrp->np", along, self.directions)


class Dense:
    """For a few coordinates. Those that are not logarithms get a unit in which none is flat."""

    @staticmethod
    def probes(x: Any) -> Any:
        """The directions in which to multiply by the Hessian."""
        xp = x.__array_namespace__()
        return xp.broadcast_to(xp.eye(x.shape[1], dtype=x.dtype), x.shape + x.shape[1:])

    @staticmethod
    def inverse(x: Any, hessian: Any, is_log: Any, floor: Any) -> Inverse:
        xp, floor = x.__array_namespace__(), floor[:, None]
        diagonal = abs(hessian.diagonal(0, 1, 2)) / xp.maximum(1, 1000 * floor)
        unit = xp.where(is_log[None] | (diagonal == 0), 1.0, diagonal**-0.5)
        curvatures, axes = _eigen(
            xp.nan_to_num(hessian * unit[:, None] * unit[..., None], posinf=0, neginf=0)
        )
        sizes = xp.maximum(abs(curvatures), floor)
        way_out = unit * xp.take_along_axis(axes, curvatures.argmin(1)[:, None, None], 1)[:, 0]
        directions = axes * unit[:, None] / xp.sqrt(sizes)[..., None]
        return Inverse(
            xp.zeros_like(x),
            directions,
            xp.ones_like(x),
            sizes.min(1),
            unit,
            curvatures.min(1),
            way_out,
        )


class Simplex:
    """For any number of log concentrations that meet only through their sum.

    The Hessian is then diagonal + coupling · ppᵀ, with p the mean. Two products with it reveal
    both parts, and the Sherman–Morrison formula inverts it in linear time.
    """

    @staticmethod
    def probes(x: Any) -> Any:
        xp = x.__array_namespace__()
        largest = xp.arange(x.shape[1])[None] == x.argmax(1, keepdims=True)
        return xp.stack([xp.ones_like(x), largest.astype(x.dtype)], axis=1)

    @staticmethod
    def inverse(x: Any, products: Any, is_log: Any, floor: Any) -> Inverse:
        xp, floor = x.__array_namespace__(), floor[:, None]

        def total(values: Any) -> Any:
            return values.sum(1, keepdims=True)

        p = xp.exp(x - x.max(1, keepdims=True))
        p, others = p / total(p), 1 - Simplex.probes(x)[:, 1]
        coupling = total(products[:, 1] * others) / (p.max(1, keepdims=True) * total(p * others))
        diagonal = xp.maximum(abs(products[:, 0] - coupling * p), floor)

        # Only one direction feels the coupling, which multiplies its curvature by `factor`.
        direction = p / diagonal
        length = total(p * direction)
        uncoupled = length / direction.max(1, keepdims=True) ** 2
        factor = xp.maximum(abs(1 + coupling * length), floor / uncoupled)
        flattest = xp.minimum(diagonal.min(1), (factor * uncoupled)[:, 0])
        return Inverse(
            1 / diagonal,
            direction[:, None],
            (1 / factor - 1) / length,
            flattest,
            xp.ones_like(x),
            flattest,
            x * 0,
        )


class Unknown:
    """For too many coordinates to have a Hessian."""

    @staticmethod
    def probes(x: Any) -> Any:
        return x[:, None][:, :0]

    @staticmethod
    def inverse(x: Any, products: Any, is_log: Any, floor: Any) -> Inverse:
        nothing = x * float("nan")
        return Inverse(
            nothing, products, products[..., 0], nothing[:, 0], nothing, nothing[:, 0], x * 0
        )


def _eigen(matrices: Any) -> tuple[Any, Any]:
    """The eigenvalues of symmetric matrices, and their eigenvectors as rows."""
    xp = matrices.__array_namespace__()
    if matrices.shape[-1] != 2:
        values, vectors = xp.linalg.eigh(matrices)
        return values, vectors.swapaxes(1, 2)
    # One rotation, which for thousands of matrices is far quicker than LAPACK.
    a, b, c = matrices[:, 0, 0], matrices[:, 0, 1], matrices[:, 1, 1]
    angle = xp.arctan2(xp.where(a < c, -2 * b, 2 * b), abs(a - c)) / 2
    cos, sin, shift = xp.cos(angle), xp.sin(angle), b * xp.tan(angle)
    return xp.stack([a + shift, c - shift], axis=1), xp.stack(
        [cos, sin, -sin, cos], axis=1
    ).reshape(-1, 2, 2)
