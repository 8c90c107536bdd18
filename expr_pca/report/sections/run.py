"""What was read, what was assumed about it, and what could not be done."""

from collections.abc import Mapping
from pathlib import PurePath

import pandas as pd

from expr_pca.messages import counted
from expr_pca.report.data import PageData
from expr_pca.report.parts import Block, Cell, Section, reasons, table
from expr_pca.study import slots
from expr_pca.workflow.analysis import Analysis

SAMPLE_CHECKS = {"outlier": "outliers", "duplicate": "duplicates", "possible_swap": "swapped labels"}


def in_words(skipped: Mapping[str, str]) -> dict[str, str]:
    """The reasons for skipped steps, with the sample checks under names that a reader knows."""
    named = {}
    for step, reason in skipped.items():
        kind, _, how = step.partition(" ")
        named[f"Check for {SAMPLE_CHECKS[kind]} {how}".strip() if kind in SAMPLE_CHECKS else step] = reason
    return named


def inputs(analysis: Analysis) -> dict[str, str]:
    """Each input file's SHA-256, by its name with as many of its folders as tell it from the others."""
    read = (slots.record(analysis.adata, "read") or {}).get("inputs", [])
    paths = [PurePath(file["path"]).parts for file in read]
    longest = max(map(len, paths), default=1)
    depth = next((n for n in range(1, longest) if len({parts[-n:] for parts in paths}) == len(set(paths))), longest)
    return {"/".join(parts[-depth:]): file.get("sha256") or "" for parts, file in zip(paths, read, strict=True)}


def record(analysis: Analysis, data: PageData) -> Section:
    blocks: list[Block] = [*reasons("Skipped", "Step", in_words(analysis.skipped))]
    if analysis.notes:
        blocks.append(table("Guessed or decided", pd.DataFrame({"note": analysis.notes}), None, {"note": ("", str)}))
    if files := inputs(analysis):
        frame = pd.DataFrame({"sha256": files})
        columns = {"sha256": ("SHA-256", lambda digest: Cell(digest or "not taken", "code"))}
        blocks.append(table("Input files", frame, "File", columns, limit=len(frame), folded=len(frame) > 6))
    summary = "Every step that applies to this study was run."
    if analysis.skipped:
        summary = f"{counted(len(analysis.skipped), 'step')} could not be run, or not in full."
    reading = "Check that the input was understood as you meant it. A step that was skipped is not one that passed."
    return Section(
        "run", "Input and skipped steps", summary, reading, blocks, status="note" if analysis.skipped else "ok"
    )
