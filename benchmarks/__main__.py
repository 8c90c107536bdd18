"""Time expr_pca beside the peers that are installed, check that the results agree, and print a Markdown table."""

import argparse
import importlib
import logging
import pkgutil
import re
import sys
import warnings

from benchmarks import comparison, growth, jobs


def selected(options):
    for module in pkgutil.iter_modules(jobs.__path__):
        if not options.area or module.name in options.area:
            found = importlib.import_module(f"{jobs.__name__}.{module.name}").JOBS
            yield from (job for job in found if re.search(options.pattern, job.name, re.IGNORECASE))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run only the jobs whose name matches")
    parser.add_argument("--area", action="append", help="run only this module of benchmarks/jobs")
    parser.add_argument("--wide", action="store_true", help="the other sizes, storage and designs")
    parser.add_argument("--growth", action="store_true", help="ours alone, at ten times the genes and the samples")
    parser.add_argument("--shape", nargs=2, type=int, metavar=("SAMPLES", "GENES"), help="this size instead")
    parser.add_argument("--storage", default="C", choices=["C", "F", "float32", "sparse"], help="with --shape")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    parser.add_argument("--budget", type=float, default=3, metavar="SECONDS", help="for repeating each contender")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    table = growth if options.growth else comparison
    print(table.HEADER, "|---" * (table.HEADER.count("|") - 1) + "|", sep="\n")
    agreed = True
    for line in table.rows(list(selected(options)), options):
        print(line, flush=True)
        agreed &= "differs" not in line
    sys.exit(0 if agreed else "Some results disagree.")


if __name__ == "__main__":
    main()
