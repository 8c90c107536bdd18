"""What a run read and what it left undone, as the report, the summary and the terminal all name them."""

from collections.abc import Mapping

from anndata import AnnData

from expr_pca import io

SAMPLE_CHECKS = {"outlier": "outliers", "duplicate": "duplicates", "possible_swap": "swapped labels"}
#: By the first word of their keys in `SampleCheck.skipped`.
_STEPS = {kind: f"Check for {words}" for kind, words in SAMPLE_CHECKS.items()} | {
    "sex": "Check of the samples' sex",
    "inexact": "Check for inexact",
    "allowing": "Sample checks allowing",
}


def in_words(skipped: Mapping[str, str]) -> dict[str, str]:
    """The reasons for skipped steps, with the sample checks under names that a reader knows."""
    named = {}
    for step, reason in skipped.items():
        kind, space, rest = step.partition(" ")
        named[_STEPS.get(kind, kind) + space + rest] = reason
    return named


def input_files(adata: AnnData) -> dict[str, str | None]:
    """Each input's SHA-256, by a name that can be shared."""
    return {str(file["path"]): file["sha256"] for file in io.checksums(adata)}


def gene_step(tested: str) -> str:
    """The name under which a table of genes is announced, or said to be skipped."""
    return f"Top genes for {tested!r}"
