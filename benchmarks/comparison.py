"""The table of each job beside its fastest peer."""

import sys
from functools import lru_cache

import numpy as np

from benchmarks.datasets import Shape, Study
from benchmarks.harness import measure, memory, peak_of

HEADER = "| job | samples × genes | ours (s) | fastest peer | its (s) | ratio | target | our MB | its MB | difference |"
#: A Python peer that takes longer is not traced for its memory, which would take minutes.
TRACED_SECONDS = 5


def rows(jobs, options):
    """Jobs on one study run together, so that it is simulated once."""
    study_of = lru_cache(maxsize=1)(Study)
    entries = [(job, shape, target) for job in jobs for shape, target in inputs(job, options)]
    for job, shape, target in sorted(entries, key=lambda e: (e[1].samples * e[1].genes, e[0].counts, str(e[1]))):
        yield row(job, study_of(shape, job.counts), target, options)


def inputs(job, options):
    """Each shape to run, with the ratio to reach there."""
    targets = np.broadcast_to(job.target, len(job.shapes))
    if options.shape:
        return [(Shape(*options.shape, options.storage, missing=job.shapes[0].missing), min(targets[-1], 2))]
    if options.wide:
        return [(shape, min(targets[-1], 2)) for shape in job.wide]
    return zip(job.shapes, targets, strict=True)


def row(job, study, target, options):
    ours, runs = measure(job.ours, study, options.budget), {}
    start, our_memory = f"| {job.name} | {study.shape} | {ours.seconds:.3g} ", memory(job.ours, study, ours)
    for name, peer in job.peers.items() if not options.alone else ():
        try:
            runs[name] = measure(peer, study, options.budget)
        except ImportError as error:
            print(f"{name} is not installed ({error})", file=sys.stderr)
        except (ValueError, RuntimeError, MemoryError) as error:
            print(f"{name} cannot do {job.name} at {study.shape}: {error!r}", file=sys.stderr)
    if not runs:
        return f"{start}| | | | | {our_memory} | | |"
    name, peer = min(runs.items(), key=lambda item: item[1].seconds)
    is_known = peer.peak is not None or peer.seconds < TRACED_SECONDS
    its_memory = f"{peak_of(job.peers[name], study, peer) / 1e6:,.0f}" if is_known else ""
    differences = {name: job.compare(ours.result, run.result) for name, run in runs.items()}
    differing = [f"**{name} differs by {gap:.1g}**" for name, gap in differences.items() if not gap <= job.tolerance]
    ratio = peer.seconds / ours.seconds
    return (
        f"{start}| {name} | {peer.seconds:.3g} | {ratio:.{1 + (ratio < 2)}f}× "
        f"| {target:g}×{'' if ratio >= target else ' **missed**'} "
        f"| {our_memory} | {its_memory} | {', '.join(differing) or f'{differences[name]:.0e}'} |"
    )
