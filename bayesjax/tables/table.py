"""`PosteriorTable`: keys, their statistics, and the prior that they share."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import jax
import numpy as np
from jax import Array

from bayesjax._core.checks import (
    NON_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    Support,
    checked_argument,
    checked_key,
    checked_shape,
)
from bayesjax._core.progress import progress_bar
from bayesjax.fitting import BoundaryWarning, fit
from bayesjax.frames import (
    Frame,
    Labels,
    Source,
    built_frame,
    column_names,
    frames_of,
    naming_sources,
)
from bayesjax.models import Model
from bayesjax.tables.comparison import Question, compared, require_comparable
from bayesjax.tables.display import Preview, printable, shown_positions
from bayesjax.tables.keys import Keys
from bayesjax.tables.ledger import Ledger, Sums
from bayesjax.tables.partitions import table_of_partitions
from bayesjax.tables.pieces import in_pieces, rows_of
from bayesjax.tables.reports import Columns, described, scored


class PosteriorTable:
    """A posterior for each key of a frame, under one shared prior.

    A table keeps each key's statistics apart from the prior, so it can refit that prior, merge
    with another table, and forget. Every method but `update_in_place` leaves it as it was.

    Args:
        model: any model, whose belief is the prior and has no batch shape.
        by: the name of the key column, or a list of several.

    Attributes:
        model: the prior.
        by: the names of the key columns.

    Examples:
        >>> import bayesjax as bj
        >>> table = PosteriorTable(bj.BernoulliModel(bj.Beta(1.0, 1.0)), by="ad")
        >>> table = table.update({"ad": ["a", "b", "a"], "clicked": [1, None, 1]}, x="clicked")
        >>> table
        PosteriorTable of 2 keys, with prior BernoulliModel(belief=Beta(alpha=1, beta=1))
        ad  count  mean      sd  missing
         a      2  0.75  0.1936        0
         b      0   0.5  0.2887        1
    """

    model: Any
    by: tuple[str, ...]
    _library: str | None
    _held: Ledger | None
    _alone: bool
    """Whether no other table shares the ledger, so that it may be changed in place."""

    def __init__(self, model: Model, by: str | Sequence[str]) -> None:
        names = tuple(by) if isinstance(by, list | tuple) else (by,)
        if (
            not names
            or not all(isinstance(name, str) for name in names)
            or len(set(names)) < len(names)
        ):
            raise TypeError(f"by must name one column, or list several different ones, not {by!r}.")
        vars(self).update(vars(self._of(_checked_prior(model), Ledger(Keys(names)), None)))

    @classmethod
    def _of(cls, model: Model, ledger: Ledger, library: str | None, alone: bool = True) -> Self:
        self = object.__new__(cls)
        vars(self).update(
            model=model, by=ledger.keys.names, _library=library, _held=ledger, _alone=alone
        )
        return self

    @property
    def _ledger(self) -> Ledger:
        if self._held is None:
            raise ValueError(
                "This table was consumed by update_in_place. Use the one that it returned."
            )
        return self._held

    def _shared(self) -> Ledger:
        vars(self)["_alone"] = False
        return self._ledger

    def update(
        self,
        data: Any,
        x: Source,
        *,
        weights: Source | None = None,
        progress: bool | None = None,
        **columns: Source,
    ) -> Self:
        """A table with these rows added. A row with a null value is counted as `missing`.

        Args:
            data: a frame or a dict of arrays; or, for more than fits in memory, an iterable of
                frames or record batches, an Arrow data set, a DuckDB relation, a `LazyFrame` or a
                Dask frame.
            x: the column of observations, or a list of columns that make a vector.
            weights: the column of each row's weight.
            progress: whether a stream shows a progress bar. By default, it does on a terminal.
            **columns: for each of the model's own arguments, such as `trials` or `features`, a
                column, a number, or a list of them.
        """
        sources = self._sources(x, weights, columns)
        names = list(dict.fromkeys([*self.by, *column_names(sources.values())]))
        if hasattr(data, "__dask_graph__"):
            return self.merge(
                table_of_partitions(type(self)(self.model, self.by), data, names, sources)
            )
        ledger, library = self._ledger.copy(), self._library
        if Frame.accepts(data):
            frame = Frame(data)
            ledger.add_rows(self.model, frame, sources, "")
            return self._of(self.model, ledger, frame.library or self._library)
        with progress_bar(progress, desc="Updating", unit=" rows", unit_scale=True) as bar:
            for number, frame in enumerate(frames_of(data, names)):
                ledger.add_rows(self.model, frame, sources, f", in batch {number},")
                library = library or frame.library
                bar.update(frame.rows)
        return self._of(self.model, ledger, library)

    def update_in_place(
        self, data: Any, x: Source, *, weights: Source | None = None, **columns: Source
    ) -> Self:
        """`update` for one frame, at a cost that follows the frame and not the table.

        The result takes over this table's memory, so this table cannot be used again. If the call
        raises, it is left as it was.
        """
        frame, ledger = Frame(data), self._ledger if self._alone else self._ledger.copy()
        ledger.add_rows(self.model, frame, self._sources(x, weights, columns), "")
        vars(self)["_held"] = None
        return self._of(self.model, ledger, frame.library or self._library)

    def _sources(
        self, x: Source, weights: Source | None, columns: Mapping[str, Source]
    ) -> dict[str, Source]:
        sources = {k: source for k, source in {"x": x, **columns}.items() if source is not None}
        self.model.schema.require_columns(list(sources))
        return sources if weights is None else sources | {"weights": weights}

    def merge(self, *others: Self) -> Self:
        """A table of all these tables' rows, with this one's prior."""
        ledger, library = self._ledger.copy(), self._library
        for other in others:
            if not isinstance(other, PosteriorTable):
                raise TypeError(f"A table merges with other tables, not a {type(other).__name__}.")
            if other.by != self.by:
                raise ValueError(
                    f"The tables have different key columns: {self.by} and {other.by}."
                )
            if other.model.schema.statistics is not self.model.schema.statistics:
                kinds = " and ".join(type(table.model).__name__ for table in (self, other))
                raise TypeError(f"The tables hold the statistics of different models: {kinds}.")
            ledger.add_ledger(self.model, other._ledger)
            library = library or other._library
        return self._of(self.model, ledger, library)

    def forget(
        self, factor: float | None = None, *, half_life: float | None = None, elapsed: float = 1.0
    ) -> Self:
        """A table whose rows all weigh less, so that each posterior moves toward the prior.

        Args:
            factor: from 0 to 1, what each unit of time multiplies the weights by.
            half_life: instead, the time over which they halve.
            elapsed: how much time has passed, in the same unit.
        """
        if (factor is None) == (half_life is None):
            raise TypeError("Pass either a factor or half_life=.")
        elapsed = _number("elapsed", elapsed, NON_NEGATIVE)
        if half_life is None:
            decay = _number("factor", factor, PROBABILITY) ** elapsed
        else:
            decay = 0.5 ** (elapsed / _number("half_life", half_life, POSITIVE))
        self.model.schema.statistics.require_support("scale()")
        stats, rows, missing = self._shared().sums
        stats = stats and in_pieces(lambda piece: piece.scale(decay), stats)
        ledger = Ledger(self._ledger.keys, Sums(stats, rows * decay, missing))
        return self._of(self.model, ledger, self._library, alone=False)

    def fit(self, *, allow_boundary: bool = False, **options: Any) -> Self:
        """A table whose prior maximises the evidence for all of its keys.

        Args:
            allow_boundary: whether to accept a boundary, where intervals may have no width.
            **options: those of `bayesjax.fit` that keep one prior for all keys, such as
                `hyperprior`, `fixed` and `free`.
        """
        for name in options.keys() & {"segments", "num_segments", "covariates", "params"}:
            raise TypeError(
                f"A table has one prior. For {name}=, call fit(table.model, table.statistics)."
            )
        with warnings.catch_warnings(action="ignore", category=BoundaryWarning):
            result = fit(self.model, self._known_statistics(), **options)
        if result.at_boundary and not allow_boundary:
            raise ValueError(
                "The evidence is highest at a boundary, where the keys pool completely or not at "
                'all, and intervals may have no width. Pass hyperprior="weak" to stay inside, or '
                "allow_boundary=True to accept it."
            )
        return self.with_prior(result.model)

    def with_prior(self, model: Model) -> Self:
        """The same keys and statistics, under another prior."""
        _checked_prior(model)
        if (stats := self._ledger.sums.stats) is not None:
            model.check_statistics(stats)
        return self._of(model, self._shared(), self._library, alone=False)

    def _known_statistics(self) -> Any:
        if (stats := self._ledger.sums.stats) is None:
            raise ValueError("The table has no rows with a value yet, and so no statistics.")
        return stats

    @property
    def keys(self) -> Any:
        """A frame of the key columns. A key keeps its position for good, and new ones follow."""
        return self._frame({})

    @property
    def statistics(self) -> Any:
        """The statistics of the keys, in their order."""
        return jax.device_put(jax.tree.map(np.copy, self._known_statistics()))

    @property
    def posterior(self) -> Any:
        """The posteriors of the keys, in their order, as one model."""
        return self._posteriors(np.arange(len(self)))

    @property
    def log_evidence(self) -> float:
        """The log marginal likelihood of all the rows, under the prior."""
        stats = self._ledger.sums.stats
        return 0.0 if stats is None else float(in_pieces(self.model.log_evidence, stats).sum())

    def lookup(self, keys: Any) -> Any:
        """A model with the posterior of each key. One that the table has not seen gets the prior.

        Args:
            keys: a frame with the key columns, or a list of keys: tuples, if `by` lists several.
        """
        if not Frame.accepts(keys):
            if isinstance(keys, str | bytes):
                raise TypeError(f"lookup takes a list of keys. For one, use table[{keys!r}].")
            keys = {self.by[0]: keys} if len(self.by) == 1 else self._transposed(keys)
        return self._posteriors(self._positions(Frame(keys)))

    def _transposed(self, keys: Sequence[Any]) -> dict[str, list[Any]]:
        for key in (keys := list(keys)):
            if not isinstance(key, tuple | list) or len(key) != len(self.by):
                raise TypeError(
                    f"A key must be a tuple with a value for each of {self.by}, not {key!r}."
                )
        return {name: [key[place] for key in keys] for place, name in enumerate(self.by)}

    def __getitem__(self, key: Any) -> Any:
        """The posterior of one key."""
        return jax.device_put(jax.tree.map(lambda array: np.asarray(array)[0], self.lookup([key])))

    def __contains__(self, key: Any) -> bool:
        keys = {self.by[0]: [key]} if len(self.by) == 1 else self._transposed([key])
        return bool(self._positions(Frame(keys))[0] >= 0)

    def __len__(self) -> int:
        return len(self._ledger.keys)

    __iter__ = None  # or Python would look up the keys 0, 1, 2, … for ever

    def _positions(self, frame: Frame) -> np.ndarray:
        return self._ledger.keys.find(self._ledger.keys.read(frame))

    def _posteriors(self, positions: np.ndarray) -> Any:
        stats = self._ledger.statistics_at(positions) if len(positions) else None
        if stats is None:
            return self.model.expand(len(positions))
        return jax.device_put(in_pieces(self.model.update, stats))

    def summary(self, mass: float = 0.95) -> Any:
        """A frame, of the kind last given to `update`, with a row for each key.

        After the key columns come `count`, `mean`, `sd`, `lower`, `upper` and `missing`. Where
        there are several parameters, each has its own four, such as `mean_loc` or `upper_2`.
        """
        return self._frame(self._described(slice(None), _number("mass", mass, PROBABILITY)))

    def compare(
        self,
        arm: str,
        *,
        control: Any = None,
        minimize: bool = False,
        mass: float = 0.95,
        key: Array | None = None,
        draws: int = 20_000,
    ) -> Any:
        """`summary`, with each key's `probability_best` and `expected_loss` within its segment.

        Args:
            arm: the key column that names the arm. The other key columns name the segment.
            control: the arm to measure the others against. It adds the median of each one's
                relative `lift`, with `lift_lower` and `lift_upper`.
            minimize: whether the smallest parameter is best.
            mass: of the intervals.
            key: a JAX random key, to compare by draws where there is no exact answer. A hurdle
                then compares the mean of x, zeros included, and reports it as `average`.
            draws: how many to take.
        """
        if arm not in self.by:
            raise ValueError(f"arm must be one of the key columns {self.by}, not {arm!r}.")
        require_comparable(self.model, key)
        key, (draws,) = None if key is None else checked_key(key), checked_shape("draws", [draws])
        mass = _number("mass", mass, PROBABILITY)
        question = Question(arm, control, bool(minimize), mass, key, max(draws, 1))
        found = compared(self.model, self._ledger.sums.stats, self._labels(), question)
        return self._frame(self._described(slice(None), mass) | found)

    def score(self, data: Any, x: Source | None = None, **columns: Source) -> Any:
        """The frame `data`, with the `prediction` (the predictive mean) for each row.

        Given `x`, it also gets the `log_prob` of that value. Each row is scored on its own, and
        one with a null gets NaN. The arguments are those of `update`.
        """
        frame = Frame(data)
        sources = {k: v for k, v in {"x": x, **columns}.items() if v is not None}
        stats = self._ledger.statistics_at(self._positions(frame))
        values = {name: np.asarray(frame.numbers(source)) for name, source in sources.items()}
        with naming_sources(sources):
            found = scored(self.model, stats, frame.rows, values)
        _require_unused(frame.names, found)
        return frame.with_columns(found)

    def _described(self, positions: Any, mass: float | None) -> Columns:
        stats, rows, missing = rows_of(self._ledger.sums, positions)
        numbers = described(self.model, stats, len(rows), mass)
        return {"count": rows.copy(), **numbers, "missing": missing.copy()}

    def _frame(self, numbers: Columns) -> Any:
        _require_unused(self.by, numbers)
        return built_frame(self._library, self._labels(), numbers)

    def _labels(self, positions: np.ndarray | None = None) -> dict[str, Labels]:
        return dict(zip(self.by, self._ledger.keys.labels(positions), strict=True))

    def _preview(self) -> Preview:
        if self._held is None:
            return Preview("PosteriorTable, consumed by update_in_place", [[]])
        positions = shown_positions(len(self))
        title = f"PosteriorTable of {len(self):,} keys, with prior {printable(self.model)}"
        return Preview.of(
            title, len(self), self._labels(positions), self._described(positions, None)
        )

    def __repr__(self) -> str:
        return self._preview().text()

    def _repr_html_(self) -> str:
        return self._preview().html()

    def __reduce__(self) -> tuple[Any, ...]:
        return self._of, (self.model, self._shared(), self._library, False)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("PosteriorTable is immutable. Its methods return new tables.")


def _checked_prior(model: Model) -> Model:
    if not isinstance(model, Model):
        raise TypeError(
            f"model must be a model, such as BernoulliModel(belief), not {type(model).__name__}."
        )
    if model.batch_shape:
        raise ValueError(
            f"All keys share one prior, but the model has batch shape {model.batch_shape}."
        )
    return model


def _number(name: str, value: Any, support: Support) -> float:
    if np.ndim(value):
        raise ValueError(f"{name} must be one number, but has shape {np.shape(value)}.")
    checked_argument(name, value, support)
    return float(value)


def _require_unused(names: Sequence[str], results: Columns) -> None:
    for name in results.keys() & names:
        raise ValueError(
            f"The result needs the column name {name!r}, which the data use. Rename theirs."
        )
