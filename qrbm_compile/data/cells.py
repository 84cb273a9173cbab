"""The cells of a table's chosen columns as a Dataset, with a word about its gaps."""

import warnings
from collections import Counter
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from qrbm_compile.data.dataset import Dataset, Names
from qrbm_compile.data.recordings import Reading
from qrbm_compile.data.table import Table, check_values
from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Mask
from qrbm_compile.model import Recipe
from qrbm_compile.model.encoding import UNSEEN, Cells, Encoding, category_numbers, mostly
from qrbm_compile.model.labels import NO_LABEL
from qrbm_compile.support.words import counted, listing


@dataclass(frozen=True)
class Roles:
    """What each column is for, by its number. `categories` are among the `values`."""

    values: list[int]
    label: int | None
    recording: int | None
    left_out: set[int]
    categories: frozenset[int] = frozenset()


def dataset_of(table: Table, roles: Roles, reading: Reading) -> Dataset:
    """The table's rows. Training leaves out those that it cannot use, and a run keeps all."""
    values, is_recording = roles.values, reading.means_channels(len(roles.values))
    _check_names(table, [roles.label, roles.recording, *([] if is_recording else values)])
    encoding, is_category = reading.recipe.encoding, [c in roles.categories for c in values]
    if reading.model and encoding:  # Read the columns in the model's order, and as it did.
        names = tuple(table.names[column] for column in values) if table.names else None
        values = reading.model.arrange(np.array([values]), names, str(table.path))[0].tolist()
        is_category = (~encoding.holds_numbers).tolist()
    advice = ". Mend it, or leave the column out with --ignore"
    rows, gaps = _cells(table, values, is_category, "" if reading.model or is_recording else advice)
    tagged = filter(None, (roles.label, roles.recording))
    tags = {column: table.labels(column) for column in tagged if table.cells[column].count()}
    if not (kept := _usable_rows(table, values, gaps, tags, reading)).all():
        rows, gaps = rows[kept], gaps[kept]
    if reading.learns_encoding:
        if empty := [table.titles[values[place]] for place in np.flatnonzero(gaps.all(axis=0))]:
            raise QRBMError(f"{table.path} has only gaps in {listing(empty)}. Use --ignore.")
        encoding = Encoding.of(rows, is_category)

    def title(column: int) -> str | int:
        return table.names.get(column) or column

    filled = {title(c): n for c, n in zip(values, gaps.sum(axis=0).tolist(), strict=True) if n}
    if encoding:
        check_values(table.path, len(rows) * len(encoding.column_of_feature))
        _warn_of_gaps(table, filled)
    if encoding and reading.model:
        _warn_of_unseen(table, values, rows, encoding)
    return Dataset(
        rows,
        labels=tags[roles.label][kept] if roles.label in tags else None,
        recordings=tags[roles.recording][kept] if roles.recording in tags else None,
        recipe=Recipe(
            columns=tuple(table.names[column] for column in values) if table.names else None,
            label=title(roles.label) if roles.label else None,
            ignore=tuple(map(title, sorted(roles.left_out))),
            encoding=encoding,
        ),
        filled=filled,
        lines_left_out=tuple(table.cells.index[~kept].tolist()),
        source=str(table.path),
    )


def _usable_rows(
    table: Table, values: list[int], gaps: Mask, tags: dict[int, Names], reading: Reading
) -> Mask:
    """The rows to keep. A gap that can be neither filled nor left out is refused."""
    if reading.model:  # Every row keeps its place, and one without a label can still be run.
        if not reading.recipe.encoding:
            table.refuse(gaps, values, "the value is missing")
        return np.ones(len(gaps), dtype=bool)
    missing = np.column_stack([gaps, *(cells == NO_LABEL for cells in tags.values())])
    unusable, why = missing.any(axis=1), "a missing value"
    if reading.learns_encoding:
        unusable = missing[:, len(values) :].any(axis=1) | mostly(gaps)
        why = "no label or mostly gaps"
    if unusable.all() or reading.means_channels(len(values)):  # Later samples would shift.
        table.refuse(missing, [*values, *tags], "the value is missing")
    if lines := table.cells.index[unusable].tolist():
        note = f"left out {counted(len(lines), 'row')} with {why}"
        _warn(table, f"{note}: line {listing(lines, quote=False)}")
    return np.asarray(~unusable)


def _check_names(table: Table, columns: list[int | None]) -> None:
    """A model finds its columns again by name."""
    uses = Counter(name.casefold() for name in table.names.values())
    for name in (table.names.get(column) for column in columns if column):
        if name and uses[name.casefold()] > 1:
            raise QRBMError(f"{table.path} has more than one column named {name!r}.")


def _cells(
    table: Table, values: list[int], is_category: list[bool], advice: str
) -> tuple[Cells, Mask]:
    """The cells of these columns, and which are gaps."""
    numeric = ~np.array(is_category)
    numbers = table.numbers(list(compress(values, numeric)), advice)
    if numeric.all():
        return numbers, np.isnan(numbers)
    cells = np.empty((len(numbers), len(values)), dtype=object, order="F")  # Used by column.
    cells[:, numeric] = numbers
    for place in np.flatnonzero(is_category):
        cells[:, place] = table.words(values[place])
    return cells, cells != cells  # Only NaN differs from itself.


def _warn_of_gaps(table: Table, filled: dict[str | int, int]) -> None:
    if filled:
        columns = listing([f"{n:,} in column {name!r}" for name, n in filled.items()], quote=False)
        gaps = counted(sum(filled.values()), "gap")
        _warn(table, f"filled {gaps} with training's median or commonest value: {columns}")


def _warn_of_unseen(table: Table, values: list[int], rows: Cells, encoding: Encoding) -> None:
    for column, cells, known in zip(values, rows.T, encoding.categories, strict=True):
        if known and len(new := pd.unique(cells[category_numbers(cells, known) == UNSEEN])):
            _warn(table, f"training never saw {listing(new, 3)} in {table.titles[column]!r}")


def _warn(table: Table, note: str) -> None:
    warnings.warn(f"{table.path}: {note}.", stacklevel=1)
