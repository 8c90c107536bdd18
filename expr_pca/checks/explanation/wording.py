"""What a component is, in one sentence."""

from collections.abc import Mapping, Sequence
from typing import Any

from expr_pca.checks.explanation.links import COLUMN, GENE_SET, LEAST_SHARE, METRIC
from expr_pca.messages import joined
from expr_pca.study.gene_sets import set_title

#: Of each kind, so that a sentence stays short.
_MOST = 2


def sentence_for(name: str, share: float, hidden: str, named: Sequence[Any], labels: Mapping[str, str]) -> str:
    """`named` are the rows of the component's links that stand clear, and `hidden` the factor that it is, if any."""
    subject = f"{name} ({share:.1%}{f', the hidden factor {hidden}' if hidden else ''})"
    columns, metrics, sets = ([row for row in named if row.kind == kind][:_MOST] for kind in (COLUMN, METRIC, GENE_SET))
    followed = [
        *(f"{row.name!r} (R² {row.strength:.2f})" for row in columns),
        # Only gene length is named with less, on the evidence of the loadings.
        *(
            f"{labels[row.name]} (R² {row.strength:.2f})" if row.strength >= LEAST_SHARE else "gene length"
            for row in metrics
        ),
    ]
    ends = []
    for sign, end in ((1, "high"), (-1, "low")):
        if titles := [set_title(row.name) for row in sets if row.direction == sign]:
            ends.append(f"{joined(titles)} at its {end} end")
    clauses = [f"follows {joined(followed)}"] if followed else []
    if ends:
        clauses.append(f"has genes of {', and of '.join(ends)}")
    return f"{subject} {'; it '.join(clauses)}." if clauses else f"{subject}: nothing known explains it."
