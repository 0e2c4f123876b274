"""Columns of pandas, Polars and Arrow frames, as numbers and as labels."""

from bayesjax.frames.frame import Frame, Source, naming_sources
from bayesjax.frames.index import Index
from bayesjax.frames.labels import Labels
from bayesjax.frames.vocabulary import Vocabulary

__all__ = ["Frame", "Index", "Labels", "Source", "Vocabulary", "naming_sources"]
