"""Tell from its first rows which part of a table is the matrix: the header, the ids and the annotation columns."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from expr_pca.io import grid
from expr_pca.io.cells import MISSING, Spelling, is_number, spelling
from expr_pca.io.grid import Place, Row
from expr_pca.messages import InputError, listing, option

_ID = re.compile(
    r"(ensembl|entrez|ncbi)?(gene|probe|probeset|feature|transcript|target|tracking|sample)s?(id|ids)?"
    r"|id|idref|name|rownames?|ensembl(id)?|entrez(id)?"
)
_ANNOTATION = re.compile(
    r"(gene|transcript|exon|effective|eff|feature)?(length|len|width|size)(bp|kb)?|(gene|chrom|tx)?(start|end|stop)"
    r"(position|pos|bp)?|chr|chrom|chromosome(name)?|seqnames?|strand|pos|position|locus|percentgc|gc(content|percent)"
    r"|(hgnc|mgi|gene)?symbol|(external)?genename|(gene)?(description|title|biotype|type)|(hgnc|tax|ncbi)id|annotation"
    r"|(row)?(total|sum|mean|average|median)|basemean|aveexpr|logcpm|log2?(fc|foldchange)|(adj)?pval(ue)?|padj|fdr"
    r"|gc|.*gccontent|copies|tss|exonic(gene)?(length|sizes?)|lfcse|stat|qval(ue)?"
)
_MEASURE = re.compile(r"[-+]?\d[\d.,]* ?(%|reads|counts|tpm|cpm|fpkm|rpkm|au)", re.IGNORECASE)
_BARE_NUMBERS = re.compile(r"(?:-?\d[\d.]*+\n?)*+")
_SPELLING_CELLS = 2500
#: A column without a name that fewer rows than this use is a jotting beside the table.
_STRAY_SHARE = 0.2
#: What providers put where a value does not apply.
DASHES = frozenset(["-", "--", "---", "."])


@dataclass(frozen=True)
class Layout:
    """Columns are given by their position in `names`."""

    names: list[str]
    first_line: int  # of the values
    ids: int | None
    annotation: list[int]
    numbers: list[int]
    spelling: Spelling
    #: Rows of text between the header and the values, such as each sample's group.
    labels: list[Row]
    #: False where a format fixes the columns. In a table of free form, not every column of numbers is a sample.
    is_free: bool = False
    #: The cells in the header's row, with the empty ones at its end.
    room: int = 0

    @property
    def texts(self) -> list[int]:
        return self.annotation if self.ids is None else [self.ids, *self.annotation]


def _squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def is_id_name(name: str) -> bool:
    return _ID.fullmatch(_squeezed(name)) is not None


def is_annotation_name(name: str) -> bool:
    return is_id_name(name) or _ANNOTATION.fullmatch(_squeezed(name)) is not None


def is_unnamed(name: str) -> bool:
    """No name, or the one that R or pandas gives to a first column without one."""
    return name in ("", "X", "V1", "...1", "Unnamed: 0", "index")


def name_pattern(name: str) -> str:
    """What the names of replicates share: all but their numbers and lone letters."""
    return re.sub(r"\d+", "0", re.sub(r"(?<![^\W\d_])[^\W\d_](?![^\W\d_])", "a", name.casefold()))


def is_row_numbers(cells: list[str]) -> bool:
    return cells[:1] in (["0"], ["1"]) and cells == [str(i + int(cells[0])) for i in range(len(cells))]


def is_text(cells: list[str]) -> bool:
    """Whether a column mostly holds words. A stray word among numbers is an error instead, later on."""
    if _BARE_NUMBERS.fullmatch("\n".join(cells)):
        return False
    known = [cell for cell in cells if cell not in MISSING]
    known = [cell for cell in known if cell not in DASHES] or known
    return 2 * sum(not (is_number(cell) or _MEASURE.fullmatch(cell)) for cell in known) > len(known)


def layout_of(rows: list[Row], place: Place, delimiter: str, decimal: str | None) -> Layout:
    """The layout of a table with a header, from the tidy `rows` at its top."""
    header, *body = grid.from_header(rows, place)
    names = grid.full_header(header.cells, body, _STRAY_SHARE)
    if not body or len(names) < 2:
        raise InputError(f"{place} is not a matrix: it has no {_lacking(header, body)} ({place.unit} {header.line}).")
    names[0] = names[0].lstrip("# ")
    if _is_shifted(names, [row.cells[0] for row in body]):
        names = ["", *names[:-1]]
    names, attributes, body = _below_attributes(names, header.line, body)
    room = len(header.cells) if len(header.cells) > len(names) else 0
    table = [grid.fitted(row, len(names), place, least=1, room=room) for row in body]
    columns = [list(column) for column in zip(*table, strict=True)]
    ids, annotation, numbers = _roles(names, columns, place)
    n_labels = next((i for i, cells in enumerate(table[:-1]) if not _is_labels(cells, numbers)), len(table) - 1)
    labels = [Row(row.line, cells) for row, cells in zip(body[:n_labels], table, strict=False)]
    if len({names[i] for i in numbers}) < len(numbers):
        if labels and ids is not None and is_id_name(table[0][ids]) and _names_all(table[0], numbers):
            # The repeated names are those of groups, and the header is the row below them.
            names, labels[0] = labels[0].cells, Row(header.line, names)
        elif labels and (joined := _two_rows(names, table[0], numbers)):
            return layout_of([Row(header.line, joined), *body[1:]], place, delimiter, decimal)
        elif (above := rows[: rows.index(header)]) and (joined := _two_rows(above[-1].cells, names, numbers)):
            return layout_of([Row(header.line, joined), *body], place, delimiter, decimal)
    _check_header(names, numbers, place.at(header.line))
    values = spelling_of([cells[i] for cells in table[n_labels:] for i in numbers], place, delimiter, decimal)
    # A sample may be called Pos or Total, so the values have the last word on a column that is named like annotation.
    unsettled = [i for i in annotation if not is_id_name(names[i]) and _are_numbers(columns[i][n_labels:])]
    annotation, numbers = sorted(set(annotation) - set(unsettled)), sorted(numbers + unsettled)
    return Layout(names, body[n_labels].line, ids, annotation, numbers, values, attributes + labels, True, room)


def _lacking(header: Row, body: list[Row]) -> str:
    if len(header.cells) > 1:
        return "values below its header" if body else "rows below its header"
    return "columns that a tab, comma, semicolon or space divides"


def _is_shifted(names: list[str], first: list[str]) -> bool:
    """Whether R left out the name of the first column, and a spreadsheet then made up for it at the other end."""
    if names[-1] or not all(names[:-1]) or is_id_name(names[0]) or is_unnamed(names[0]):
        return False
    return is_row_numbers(first) or (is_text(first) and name_pattern(names[0]) == name_pattern(names[1]))


def _are_numbers(cells: list[str]) -> bool:
    return all(is_number(cell) or cell in MISSING for cell in cells) and "," not in "".join(cells)


def _names_all(cells: list[str], columns: list[int]) -> bool:
    return len({cells[i] for i in columns} - {""}) == len(columns)


def _two_rows(upper: list[str], lower: list[str], numbers: list[int]) -> list[str] | None:
    """One header from two that name the columns only together. A merged cell above holds until the next."""
    upper = [*upper, *[""] * len(lower)][: len(lower)]
    start = min(numbers)
    spread = list(upper)
    for i in range(start + 1, len(spread)):
        spread[i] = spread[i] or spread[i - 1]
    repeats = Counter(lower[i] for i in numbers)
    is_shared = [
        i >= start and (repeats[cell] > 1 or not upper[i] or upper.count(upper[i]) > 1) for i, cell in enumerate(lower)
    ]
    names = [
        f"{above}_{cell}" if above and cell and shared and not is_id_name(cell) else cell or own
        for above, own, cell, shared in zip(spread, upper, lower, is_shared, strict=True)
    ]
    in_use = [i for i in numbers if names[i]]
    return names if max(repeats.values()) > 1 and len(in_use) > 1 and _names_all(names, in_use) else None


def _below_attributes(names: list[str], line: int, body: list[Row]) -> tuple[list[str], list[Row], list[Row]]:
    """The names, the rows that describe the samples, and the body, where the genes' columns are named further down.

    Instruments export that way: first a block that describes the lanes, with nothing above the genes' annotation.
    """
    n_left = next((i for i in range(1, len(names)) if names[i]), 1)
    at = next((i for i, row in enumerate(body[:-1]) if any(row.cells[1:n_left])), 0)
    if not at or not any(map(is_annotation_name, body[at].cells[1:n_left])):
        return names, [], body
    rows = [Row(line, names), *(row for row in body[:at] if len(row.cells) >= len(names) and any(row.cells[n_left:]))]
    samples = list(range(n_left, len(names)))
    header = next((row for row in rows if is_id_name(row.cells[0]) and _names_all(row.cells, samples)), rows[0])
    attributes = [Row(row.line, row.cells[:1] * n_left + row.cells[n_left:]) for row in rows if row is not header]
    return (body[at].cells + [""] * n_left)[:n_left] + header.cells[n_left : len(names)], attributes, body[at + 1 :]


def spelling_of(cells: list[str], place: Place, delimiter: str, decimal: str | None) -> Spelling:
    found = spelling(cells[:: len(cells) // _SPELLING_CELLS + 1], delimiter, decimal)
    if isinstance(found, str):
        raise InputError(
            f"{place} has numbers such as {found!r}, where the mark may set off either decimals or thousands. "
            f"Name the decimal mark with {option('decimal', '.')} or {option('decimal', ',')}."
        )
    return found


def _roles(names: list[str], columns: list[list[str]], place: Place) -> tuple[int | None, list[int], list[int]]:
    """The id column, the annotation columns and the columns of values."""
    if len(names) > 2 and not names[0] and not any(columns[0]):  # a margin
        ids, annotation, numbers = _roles(names[1:], columns[1:], place)
        return None if ids is None else ids + 1, [i + 1 for i in annotation], [i + 1 for i in numbers]
    texts = [i for i, name in enumerate(names) if is_annotation_name(name) or is_text(columns[i])]
    has_key = 1 in texts and (_is_key(names[1], columns[1]) or any(is_id_name(names[i]) for i in texts))
    counter = is_unnamed(names[0]) and is_row_numbers(columns[0]) and has_key
    if 0 not in texts and not counter and (is_unnamed(names[0]) or _is_numeric_key(names, columns[0], texts)):
        texts.insert(0, 0)
    numbers = sorted(set(range(counter, len(names))) - set(texts))
    if not numbers:
        raise InputError(
            f"{place} is not a matrix: none of its columns ({listing(names)}) holds a sample's numbers. "
            f"If it is the sample sheet, give it as {option('samples')}."
        )
    named = (i for i in texts if (i == 0 and is_unnamed(names[0])) or is_id_name(names[i]))
    first_is_key = texts[:1] == [0] and _is_key(names[0], columns[0])
    if first_is_key and not is_id_name(names[0]) and all(" " in cell for cell in columns[0]):  # a description
        first_is_key = False
    ids = 0 if first_is_key else next(named, texts[0] if texts else None)
    return ids, [i for i in texts if i != ids], numbers


def _is_key(name: str, cells: list[str]) -> bool:
    return is_id_name(name) or (is_text(cells) and len(set(cells)) > 0.9 * len(cells))


def _is_numeric_key(names: list[str], cells: list[str], texts: list[int]) -> bool:
    """Whether a first column of numbers holds ids (Entrez, say) rather than the first sample."""
    if not all(cell.isdigit() or cell in MISSING for cell in cells) or len(set(cells)) < 0.95 * len(cells):
        return False
    stems = [re.sub(r"\d", "", name) for name in names]
    return 1 in texts or not (texts or stems[0] in stems[1:])


def _is_labels(cells: list[str], numbers: list[int]) -> bool:
    known = [cells[i] for i in numbers if cells[i] not in MISSING]
    is_word = [not is_number(cell) and not _MEASURE.fullmatch(cell) and cell[0] != "#" for cell in known]
    return len(known) > 1 and all(is_word)


def _check_header(names: list[str], numbers: list[int], where: str) -> None:
    """Samples may be named by numbers, but a row of values must not be taken for their names."""
    samples = [names[i] for i in numbers]
    if not all(is_number(name) or name in MISSING for name in samples):
        return
    if any(is_unnamed(name) or is_annotation_name(name) for name in set(names) - set(samples)):
        return
    is_whole = len(samples) > 1 and all(name.isdecimal() and len(name) < 19 for name in samples)
    if not (is_whole and all(int(b) - int(a) == 1 for a, b in pairwise(samples))):
        raise InputError(
            f"{where} should name the samples, but holds numbers ({listing(samples, 3)}). Add a header; if these are "
            "the samples' names, call the first column 'gene'. For one file a sample, give their folder."
        )
