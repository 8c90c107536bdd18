"""What was read, what was assumed about it, and what could not be done."""

import pandas as pd

from expr_pca.checks.analysis import Analysis
from expr_pca.messages import counted
from expr_pca.report.data import PageData
from expr_pca.report.inputs import input_files
from expr_pca.report.parts import Block, Cell, Section, reasons, table


def record(analysis: Analysis, data: PageData) -> Section:
    blocks: list[Block] = [*reasons("Skipped", "Step", analysis.skipped)]
    if analysis.notes:
        blocks.append(
            table("Guessed or decided", pd.DataFrame({"note": analysis.notes}), None, {"note": ("Note", str)})
        )
    if files := input_files(analysis.adata):
        frame = pd.DataFrame({"sha256": {name: digest or "not taken" for name, digest in files.items()}})
        columns = {"sha256": ("SHA-256", lambda digest: Cell(digest, "code"))}
        blocks.append(table("Input files", frame, "File", columns, limit=len(frame), folded=len(frame) > 6))
    summary = "Every step that applies to this study was run."
    if analysis.skipped:
        summary = f"{counted(len(analysis.skipped), 'step')} could not be run, or not in full."
    reading = "Check that the input was understood as you meant it. A step that was skipped is not one that passed."
    return Section(
        "run", "Input and skipped steps", summary, reading, blocks, status="note" if analysis.skipped else "ok"
    )
