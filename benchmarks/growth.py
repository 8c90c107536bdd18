"""The table of how each job's time and memory grow, at ten times the genes and at ten times the samples."""

from dataclasses import replace
from itertools import groupby

from benchmarks.datasets import Study
from benchmarks.harness import measure, memory

HEADER = "| job | samples × genes | seconds | 10× genes: time | MB | 10× samples: time | MB |"


def first_input(job):
    return str(job.shapes[0]), job.counts


def rows(jobs, options):
    for (_, counts), group in groupby(sorted((job for job in jobs if job.wide), key=first_input), first_input):
        alike = list(group)
        shape = alike[0].shapes[0]
        if shape.samples > 1_000:  # already past the usual size
            continue
        sizes = shape, replace(shape, genes=10 * shape.genes), replace(shape, samples=10 * shape.samples)
        usual, *larger = (measured(alike, Study(size, counts), options.budget) for size in sizes)
        for job, (seconds, _), *grown in zip(alike, usual, *larger, strict=True):
            cells = " | ".join(f"{longer / seconds:.1f}× | {peak}" for longer, peak in grown)
            yield f"| {job.name} | {shape} | {seconds:.3g} | {cells} |"


def measured(jobs, study, budget):
    runs = ((job, measure(job.ours, study, budget)) for job in jobs)
    return [(run.seconds, memory(job.ours, study, run)) for job, run in runs]
