"""Silence for the fits that `qc` makes for its own use."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from expr_pca.messages import StudyWarning, log


@contextmanager
def quietly() -> Iterator[None]:
    def drop(record: logging.LogRecord) -> bool:
        return False

    log.addFilter(drop)
    try:
        with warnings.catch_warnings(action="ignore", category=StudyWarning):
            yield
    finally:
        log.removeFilter(drop)
