"""A posterior for each key of a frame."""

from bayesjax.tables.table import PosteriorTable

__all__ = ["PosteriorTable"]
