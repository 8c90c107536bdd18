"""The readers at full size: speed and memory on a large TSV, tximport's counts, and damaged files."""

import logging
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import expr_pca as ep
from benchmarks.datasets import run_r
from tests.support.files import fuzz

# Run in a process of its own. Linux's high-water mark of resident memory also counts what Arrow allocates.
MEASURE = """
import re, time, pandas, expr_pca
read, path = expr_pca.read, {path!r}
peak = lambda: 1024 * int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
before, wall, cpu = peak(), time.perf_counter(), time.process_time()
{call}
print(time.perf_counter() - wall, time.process_time() - cpu, peak() - before)
"""


def large_tsv(folder):
    x = np.random.default_rng(0).normal(7, 1, (20_000, 1_000)).round(6)
    path = folder / "large.tsv"
    ep.io.write_table(pd.DataFrame(x).add_prefix("s").add_prefix("g", axis=0), path)
    print(f"A TSV of {path.stat().st_size / 1e6:.0f} MB, holding {x.nbytes / 1e6:.0f} MB of numbers")
    for call in "read(path)", r"pandas.read_csv(path, sep='\t', index_col=0)":
        code = MEASURE.format(path=str(path), call=call)
        wall, cpu, peak = map(float, subprocess.check_output([sys.executable, "-c", code]).split())
        print(f"  {call.partition('(')[0]}: {wall:.2f} s, {cpu:.2f} s of CPU, peak {peak / x.nbytes:.2f}× the matrix")


def tximport(data, folder):
    source = data / "salmon" / "tximportData_sailfish"
    run_r(f"""
        files <- Sys.glob("{source}/*/quant.sf"); names(files) <- basename(dirname(files))
        summed <- tximport::tximport(files, "sailfish", tx2gene = read.csv("{source}/tx2gene.csv"),
                                     countsFromAbundance = "lengthScaledTPM", dropInfReps = TRUE)
        write.csv(summed$counts, "{folder}/tximport.csv")
    """)
    theirs = pd.read_csv(folder / "tximport.csv", index_col=0).T
    ours = ep.read(source, tx2gene=source / "tx2gene.csv").to_df()
    difference = np.max(np.abs(ours.loc[theirs.index, theirs.columns] - theirs) / np.maximum(theirs, 1), axis=None)
    print(f"tximport: {theirs.shape[1]:,} genes (ours {ours.shape[1]:,}), largest relative difference {difference:.1e}")


if __name__ == "__main__":
    logging.getLogger("expr_pca").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        large_tsv(Path(scratch))
        if real_data := os.environ.get("EXPR_PCA_TEST_DATA"):
            tximport(Path(real_data), Path(scratch))
        print("Damaged files, with no error but InputError:", fuzz(Path(scratch), n_runs=300))
