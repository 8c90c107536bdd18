"""Time expr_pca beside the peers that are installed, check that the results agree, and print a Markdown table."""

import argparse
import importlib
import logging
import pkgutil
import re
import sys
import warnings
from functools import lru_cache

import numpy as np

from benchmarks import jobs
from benchmarks.datasets import Shape, Study
from benchmarks.harness import measure

HEADER = "| job | samples × genes | ours (s) | fastest peer | its (s) | ratio | target | our MB | its MB | difference |"
study_of = lru_cache(maxsize=2)(Study)


def selected(options):
    """Each job to run, with a shape and the ratio to reach there."""
    for module in pkgutil.iter_modules(jobs.__path__):
        if options.area and module.name not in options.area:
            continue
        for job in importlib.import_module(f"{jobs.__name__}.{module.name}").JOBS:
            if not re.search(options.pattern, job.name, re.IGNORECASE):
                continue
            if options.shape:
                yield job, Shape(*options.shape, missing=job.shapes[0].missing), 2
            elif options.wide:
                yield from ((job, shape, 2) for shape in job.wide)
            else:
                targets = np.broadcast_to(job.target, len(job.shapes))
                yield from ((job, shape, target) for shape, target in zip(job.shapes, targets, strict=True))


def by_study(entry):
    """Jobs on one study run together, so that it is simulated once."""
    job, shape, _ = entry
    return shape.samples * shape.genes, job.counts, str(shape)


def row(job, shape, target, options):
    """One line of the table, and whether every peer's result agreed with ours."""
    study = study_of(shape, job.counts)
    ours, runs = measure(job.ours, study, options.budget), {}
    for name, peer in job.peers.items() if not options.alone else ():
        try:
            runs[name] = measure(peer, study, options.budget)
        except ImportError as error:
            print(f"{name} is not installed ({error})", file=sys.stderr)
        except (ValueError, RuntimeError) as error:
            print(f"{name} cannot do {job.name} at {shape}: {error}", file=sys.stderr)
    start = f"| {job.name} | {shape} | {ours.seconds:.3g} "
    if not runs:
        return f"{start}| | | | | {ours.peak / 1e6:,.0f} | | |", True
    name, peer = min(runs.items(), key=lambda item: item[1].seconds)
    differences = {name: job.compare(ours.result, run.result) for name, run in runs.items()}
    differing = [f"**{name} differs by {gap:.1g}**" for name, gap in differences.items() if not gap <= job.tolerance]
    ratio = peer.seconds / ours.seconds
    return (
        f"{start}| {name} | {peer.seconds:.3g} | {ratio:.1f}× | {target:g}×{'' if ratio >= target else ' **missed**'} "
        f"| {ours.peak / 1e6:,.0f} | {peer.peak / 1e6:,.0f} | {', '.join(differing) or f'{differences[name]:.0e}'} |"
    ).replace(" nan ", " "), not differing


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run only the jobs whose name matches")
    parser.add_argument("--area", action="append", help="run only this module of benchmarks/jobs")
    parser.add_argument("--wide", action="store_true", help="the other sizes, storage and designs")
    parser.add_argument("--shape", nargs=2, type=int, metavar=("SAMPLES", "GENES"), help="this size instead")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    parser.add_argument("--budget", type=float, default=4, metavar="SECONDS", help="for repeating each contender")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    print(HEADER, "|---" * (HEADER.count("|") - 1) + "|", sep="\n")
    agreed = True
    for job, shape, target in sorted(selected(options), key=by_study):
        line, agrees = row(job, shape, target, options)
        print(line, flush=True)
        agreed &= agrees
    sys.exit(0 if agreed else "Some results disagree.")


if __name__ == "__main__":
    main()
