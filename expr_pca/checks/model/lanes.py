"""What becomes of a study whose samples are lanes: they are summed, unless that would leave no replicates."""

from dataclasses import replace

from expr_pca.checks.findings import Finding
from expr_pca.checks.model.addition import Addition, Kind
from expr_pca.checks.samples.replicates import Replicates
from expr_pca.messages import counted, quoted
from expr_pca.study.roles import Roles


def summed(found: Replicates) -> Addition:
    """The finding names no samples, since those of the study are now the libraries."""
    finding = replace(found.finding(), severity="note", message=found.describe(), next_step="", how="", samples=())
    return Addition(Kind.LANES, finding, "they differ only by the noise of counting")


def unreplicated(roles: Roles, n_libraries: int, found: Replicates | None) -> Finding:
    """`found` is None if the sheet told of the lanes."""
    start = f"{found.describe()} That leaves" if found else "Summing the lanes would leave"
    message = (
        f"{start} {counted(n_libraries, 'biological sample')}, one for each group of "
        f"{quoted(roles.phenotype)}, so nothing measures how much such samples vary."
    )
    step = "Read the fold changes as describing these very samples. To test genes, add at least two more to each group."
    return Finding("no_replicates", "critical", message, step, evidence={"n_libraries": n_libraries})
