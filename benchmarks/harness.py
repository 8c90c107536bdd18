"""Time one job: ours and each installed peer, on the same study, with the results compared."""

import gc
import os
import shutil
import subprocess
import time
import tracemalloc
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from benchmarks.datasets import USUAL, WIDE, Shape, Study, run_r

#: A contender is run up to this many times, until it has used its budget of seconds. The median counts. A first run
#: within the budget is a warm-up, and is not counted.
REPEATS = 9


def largest_difference(ours, theirs):
    """Relative for values above 1, absolute below. Missing values must be in the same places."""
    ours, theirs = np.squeeze(ours), np.squeeze(theirs)
    if ours.shape != theirs.shape or (np.isnan(ours) != np.isnan(theirs)).any():
        return np.inf
    return float(np.nanmax(np.abs(ours - theirs) / np.maximum(np.abs(theirs), 1)))


@dataclass(frozen=True)
class R:
    """An R peer. Its code sees `x` (genes × samples) and `obs`; only `timed` is timed."""

    packages: str
    timed: str
    #: An expression giving a numeric vector or matrix. A matrix arrives in Python with the same rows and columns.
    result: str
    setup: str = ""


@dataclass(frozen=True)
class Job:
    """A Python contender is `f(study, timed)`: it prepares, works inside `with timed:`, and returns an array."""

    name: str
    ours: Callable
    peers: Mapping[str, Callable | R] = field(default_factory=dict)
    #: The ratio to reach at the usual shapes (one, or one a shape). Elsewhere it is 2, or the last of these if less.
    target: float | Sequence[float] = 2
    shapes: Sequence[Shape] = USUAL
    wide: Sequence[Shape] = WIDE
    counts: bool = False
    #: Results agree if `compare(ours, theirs)` is at most `tolerance`.
    compare: Callable = largest_difference
    tolerance: float = 1e-6


@dataclass(frozen=True)
class Run:
    seconds: float
    #: Bytes: what R allocated at its peak, or a command's peak resident memory. See `peak_of` for the others.
    peak: float | None
    result: np.ndarray


class Timer:
    """Marks the part of a Python contender that counts."""

    def __init__(self, trace=False):
        self.trace, self.seconds, self.peak = trace, 0.0, None

    def __enter__(self):
        gc.collect()
        if self.trace:
            tracemalloc.start()
        self.start = time.perf_counter()

    def __exit__(self, *error):
        self.seconds = time.perf_counter() - self.start
        if self.trace:
            self.peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()

    def command(self, *words):
        """Time a whole process. GNU time reports its memory: a direct child would start with ours counted in."""
        if not (shutil.which(words[0]) and shutil.which("time")):
            raise ModuleNotFoundError(f"{words[0]} or GNU time")
        start = time.perf_counter()
        done = subprocess.run(["time", "-f", "%M", *map(os.fspath, words)], capture_output=True, text=True)
        self.seconds = time.perf_counter() - start
        if done.returncode:
            raise RuntimeError(done.stderr[-600:])
        self.peak = 1024 * int(done.stderr.split()[-1])


def measure(contender, study, budget):
    """Raises ImportError if the contender is not installed."""
    time.sleep(0.15)  # lets the last contender's BLAS threads go to sleep
    return (_measure_r if isinstance(contender, R) else _measure_python)(contender, study, budget)


def peak_of(contender, study, run):
    """The peak of a run in bytes. Tracing slows Python's loops many times over, so it takes a run of its own."""
    if run.peak is not None:
        return run.peak
    timer = Timer(trace=True)
    contender(study, timer)
    return timer.peak


def memory(contender, study, run):
    """Our peak in MB and, for a function on a matrix of 1 MB or more, as a multiple of that matrix."""
    peak = peak_of(contender, study, run)
    multiple = f" ({peak / study.x.nbytes:.1f}×)" if run.peak is None and study.x.nbytes >= 1e6 else ""
    return f"{peak / 1e6:,.0f}{multiple}"


@cache
def _warm_up(contender, counts):
    """Import and compile on a small study, since a contender that takes seconds is run only once."""
    with suppress(ValueError, RuntimeError):
        contender(Study(Shape(60, 600), counts), Timer())


def _measure_python(contender, study, budget):
    _warm_up(contender, study.counts)
    timer = Timer()
    result = contender(study, timer)
    times = [] if timer.seconds < budget else [timer.seconds]
    while len(times) < REPEATS and sum(times) < budget:
        contender(study, timer)
        times.append(timer.seconds)
    return Run(float(np.median(times)), timer.peak, np.asarray(result, dtype=float))


def _measure_r(peer, study, budget):
    if not shutil.which("Rscript"):
        raise ModuleNotFoundError("R")
    out = (study.folder / "result.bin").as_posix()
    printed = run_r(f"""
        for (.p in strsplit("{peer.packages}", " ")[[1]])
            if (!suppressMessages(require(.p, character.only = TRUE))) {{ cat("missing"); quit() }}
        {study.r_code}
        sink(nullfile())
        {peer.setup}
        .once <- function() {{
            gc(); start <- Sys.time()
            suppressMessages(eval(quote({{ {peer.timed} }}), globalenv()))
            as.numeric(Sys.time() - start, units = "secs")
        }}
        .before <- sum(gc(reset = TRUE)[, 2]); .times <- .once(); .peak <- sum(gc()[, 6]) - .before
        if (.times < {budget}) .times <- c()
        while (length(.times) < {REPEATS} && sum(.times) < {budget}) .times <- c(.times, .once())
        .result <- as.matrix({{ {peer.result} }})
        writeBin(as.double(.result), "{out}")
        sink(); cat(median(.times), .peak, nrow(.result))
    """)
    if printed == "missing":
        raise ModuleNotFoundError(peer.packages)
    seconds, peak, rows = map(float, printed.split())
    return Run(seconds, peak * 2**20, np.fromfile(out).reshape((int(rows), -1), order="F"))
