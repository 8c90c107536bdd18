"""Something that the model needs, though nobody named it."""

from dataclasses import dataclass, replace
from enum import StrEnum

import pandas as pd

from expr_pca.checks.findings import Finding
from expr_pca.core.covariate import Covariate
from expr_pca.study.unpacked import Study


class Kind(StrEnum):
    LANES = "lanes"
    SUBJECTS = "subjects"
    BATCH = "batch"
    HIDDEN_BATCH = "hidden_batch"
    WEIGHTS = "weights"


@dataclass(frozen=True, eq=False)
class Addition:
    kind: Kind
    #: What was found, and nothing of what was done about it. None if another check tells of it.
    finding: Finding | None
    #: The reason, as a clause after "since".
    reason: str
    #: The term for the model; lanes and weights have none.
    column: Covariate | None = None
    #: Whether that is a column of the sheet or a part of the ids, which a user can name.
    is_recorded: bool = False

    @property
    def name(self) -> str:
        return self.column.name if self.column else ""


def with_addition(study: Study, addition: Addition) -> Study:
    """The study with a role for the addition's column. One that the sheet lacks is written to it."""
    if (column := addition.column) is None:
        return study
    roles = study.roles
    if column.name not in study.adata.obs:
        study.adata.obs[column.name] = pd.Categorical.from_codes(column.values, pd.Index(column.levels))
    if addition.kind is Kind.SUBJECTS:
        roles = replace(roles, block=column.name)
    else:
        roles = replace(roles, batch=(*roles.batch, column.name))
    roles.declare(study.adata)
    return study.with_roles(roles)


def unused_name(study: Study, name: str) -> str:
    """A name for a new column: `name`, or else `name_2` and so on."""
    numbered = (f"{name}_{number}" for number in range(2, study.adata.obs.shape[1] + 3))
    return next(free for free in (name, *numbered) if free not in study.adata.obs)
