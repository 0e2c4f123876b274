"""Progress bars that stay out of logs and of quick calls."""

from typing import Any


def progress_bar(progress: bool | None, **options: Any) -> Any:
    """A tqdm bar. With None it shows only on a terminal or in a notebook, after a second."""
    from tqdm.auto import tqdm

    hidden = None if progress is None else not progress
    return tqdm(disable=hidden, delay=0 if progress else 1, **options)
