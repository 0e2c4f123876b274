"""Columns of pandas, Polars and Arrow frames, as numbers and as labels."""

from bayesjax.frames.frame import Frame, Source, column_names, naming_sources, null_rows
from bayesjax.frames.index import Index
from bayesjax.frames.labels import Labels
from bayesjax.frames.output import LIBRARIES, built_frame
from bayesjax.frames.streams import frames_of
from bayesjax.frames.vocabulary import Vocabulary

__all__ = [
    "LIBRARIES",
    "Frame",
    "Index",
    "Labels",
    "Source",
    "Vocabulary",
    "built_frame",
    "column_names",
    "frames_of",
    "naming_sources",
    "null_rows",
]
