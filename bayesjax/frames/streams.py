"""Data larger than memory, as the frames that another library reads from it."""

import importlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from bayesjax.frames.frame import Frame


def frames_of(data: Any, names: Sequence[str]) -> Iterator[Frame]:
    """The batches of a stream. Where its library allows, only the columns in `names` are read."""
    if hasattr(data, "scanner"):  # an Arrow data set, which would otherwise read far ahead
        data = data.to_batches(columns=list(names), batch_readahead=2, fragment_readahead=1)
    elif hasattr(data, "collect_batches"):  # a Polars LazyFrame
        data = data.select(names).collect_batches()
    elif hasattr(data, "__arrow_c_stream__") and not isinstance(data, Iterable):
        data = importlib.import_module("pyarrow").RecordBatchReader.from_stream(data)
    if isinstance(data, str | bytes) or not isinstance(data, Iterable):
        raise TypeError(
            f"The data must be a frame, or an iterable of frames, not {type(data).__name__}. "
            "For a file, pass what its own library gives, such as pyarrow.dataset.dataset(path)."
        )
    return map(Frame, data)
