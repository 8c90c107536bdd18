"""Join the sample sheets of several studies by column, and say what may not be the same thing in each."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import combinations

import numpy as np
import pandas as pd

from expr_pca.core.covariate import level_label
from expr_pca.messages import InputError, for_reader, listing, option
from expr_pca.study.merged import STUDY

#: difflib's ratio for 'tumor' and 'tumour' is 0.91, and for 'normal' and 'nasal' 0.55.
_SIMILAR = 0.8
#: A column with more levels holds ids, which are alike by design.
_MOST_LEVELS = 100
#: Lane 1 of one study is never lane 1 of another. Patient 1 may be, so that is only asked.
_WITHIN_A_STUDY = re.compile(r"(batch|lane|plate|(seq)?run|flowcell|chip|slide)(id|no|number)?")
_INDIVIDUALS = re.compile(r"(subject|patient|donor|individual|participant|mouse|animal|pair|litter|library)(id|no)?")


@dataclass
class JoinedSheet:
    obs: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    #: What the user should look at before any analysis.
    doubts: list[str] = field(default_factory=list)


def join_sheets(sheets: Mapping[str, pd.DataFrame], rename: Mapping[str, str], apart: Sequence[str]) -> JoinedSheet:
    """`rename` changes columns' names and levels; the labels of the columns in `apart` get their study's name."""
    notes: list[str] = []
    tables = _with_one_spelling(_renamed(sheets, rename), notes)
    studies = np.repeat(list(tables), [len(table) for table in tables.values()])
    names = list(dict.fromkeys(name for table in tables.values() for name in table.columns))
    if unknown := [name for name in apart if name not in names]:
        raise InputError(f"No study's sheet has the column {listing(unknown)}. The columns are {listing(names, 20)}.")
    obs = pd.DataFrame({name: _stacked(name, list(tables.values())) for name in names}, index=range(len(studies)))
    joined = JoinedSheet(obs, notes)
    for name in names:
        _compare_levels(joined, name, studies, keep_apart=name in apart)
    if partial := [name for name in names if not all(name in table for table in tables.values())]:
        notes.append(f"Not every study has the columns {listing(partial)}: they are empty for the others.")
    if STUDY in obs:
        obs[f"{STUDY}_in_sheet"] = obs.pop(STUDY)
        notes.append(f"The sheets' own column {STUDY!r} is now '{STUDY}_in_sheet'.")
    obs.insert(0, STUDY, pd.Categorical(studies, list(tables)))
    obs.index = _sample_ids(tables, notes)
    return joined


def _plain(text: object) -> str:
    """Without case, spaces or punctuation, but for the signs that tell levels apart."""
    return re.sub(r"[^\w+<>]|_", "", str(text).casefold())


def _renamed(sheets: Mapping[str, pd.DataFrame], rename: Mapping[str, str]) -> dict[str, pd.DataFrame]:
    used, tables = set[str](), {}
    for study, sheet in sheets.items():
        table = tables[study] = sheet.rename(columns=lambda name: rename.get(str(name), str(name)))
        used.update(map(str, sheet.columns))
        if table.columns.has_duplicates:
            twice = listing(table.columns[table.columns.duplicated()])
            raise InputError(f"The sheet of {study!r} would have two columns named {twice}. Rename one.")
        for name in table.select_dtypes(exclude=["number", "bool"]).columns if rename else ():
            labels = _labels(table[name])
            used.update(labels.dropna())
            if labels.isin(rename).any():
                table[name] = labels.map(lambda label: rename.get(label, label), na_action="ignore")
    if unused := [old for old in rename if old not in used]:
        raise InputError(f"{option('rename')} names {listing(unused)}, which is no column or level of any sheet.")
    return tables


def _with_one_spelling(tables: dict[str, pd.DataFrame], notes: list[str]) -> dict[str, pd.DataFrame]:
    """'Cell type' and 'cell_type' are one column, under the first study's name for it, unless a sheet has both."""
    counts = [Counter(map(_plain, table.columns)) for table in tables.values()]
    ambiguous = {key for count in counts for key, times in count.items() if times > 1 or not key}
    first: dict[str, str] = {}
    for study, table in tables.items():
        new = {name: first.setdefault(_plain(name), name) for name in table if _plain(name) not in ambiguous}
        notes += [f"Column {old!r} of {study!r} was joined to {name!r}." for old, name in new.items() if old != name]
        tables[study] = table.rename(columns=new)
    return tables


def _labels(column: pd.Series) -> pd.Series:
    return column.astype(object).map(level_label, na_action="ignore").astype("str")


def _stacked(name: str, tables: list[pd.DataFrame]) -> pd.Series:
    """Numbers if every study has numbers there, and otherwise labels, in the order of any categories."""
    present = [table[name] for table in tables if name in table and table[name].notna().any()]
    parts = [table[name] if name in table else pd.Series(np.nan, table.index) for table in tables]
    if all(pd.api.types.is_numeric_dtype(part) and not pd.api.types.is_bool_dtype(part) for part in present):
        return pd.to_numeric(pd.concat(parts, ignore_index=True))
    labels = pd.concat(map(_labels, parts), ignore_index=True)
    ordered = [level_label(level) for part in present if part.dtype == "category" for level in part.cat.categories]
    if not ordered:
        return labels
    levels = pd.Index([*ordered, *sorted(labels.dropna().unique(), key=str.casefold)]).unique()
    return pd.Series(pd.Categorical(labels, levels[levels.isin(labels)]))


def _compare_levels(joined: JoinedSheet, name: str, studies: np.ndarray, *, keep_apart: bool) -> None:
    column, labels = joined.obs[name], _labels(joined.obs[name])
    homes = {str(level): set(group) for level, group in pd.Series(studies).groupby(labels, sort=False)}
    shared = [level for level, home in homes.items() if len(home) > 1]
    if keep_apart or (shared and _WITHIN_A_STUDY.fullmatch(_plain(name))):
        joined.obs[name] = pd.Series(studies, dtype="str") + "_" + labels
        joined.notes.append(f"The labels of {name!r} now start with their study's name, since each is its study's own.")
    elif shared and _INDIVIDUALS.fullmatch(_plain(name)):
        joined.doubts.append(
            f"Several studies have {listing(shared, 4)} in {name!r}, and each is taken for one and the same. If they "
            f"are not, give {option('apart', name)}."
        )
    elif not pd.api.types.is_numeric_dtype(column) and len(homes) <= _MOST_LEVELS:
        for first, second in _near_matches(homes):
            how = for_reader(python=option("rename", {second: first}), terminal=option("rename", f"{second}={first}"))
            both = " and ".join(f"{level!r} (in {listing(sorted(homes[level]), 3)})" for level in (first, second))
            joined.doubts.append(f"Column {name!r} has {both}. They stay two groups. If they are one, give {how}.")


def _near_matches(homes: Mapping[str, set[str]]) -> Iterator[tuple[str, str]]:
    """Levels that no study has both of, and that are spelt alike or of which one abbreviates the other."""
    for first, second in combinations(homes, 2):
        short, long = sorted((_plain(first), _plain(second)), key=len)
        if homes[first] & homes[second] or not short or short[0] != long[0]:
            continue
        if re.findall(r"\d+", first) != re.findall(r"\d+", second):
            continue
        letters = iter(long)
        if all(letter in letters for letter in short) or SequenceMatcher(None, short, long).ratio() >= _SIMILAR:
            yield first, second


def _sample_ids(tables: Mapping[str, pd.DataFrame], notes: list[str]) -> pd.Index:
    """As they are, or all with their study's name if any would collide."""
    ids = pd.Index([str(sample) for table in tables.values() for sample in table.index])
    if ids.is_unique:
        return ids
    notes.append(
        f"Several studies have the sample ids {listing(ids[ids.duplicated()].unique(), 3)}, so every id now starts "
        "with its study's name."
    )
    ids = pd.Index([f"{study}_{sample}" for study, table in tables.items() for sample in table.index])
    if not ids.is_unique:
        raise InputError(f"Two samples would be named {ids[ids.duplicated()][0]!r}. Give the studies other names.")
    return ids
