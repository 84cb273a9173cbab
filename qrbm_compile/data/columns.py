"""From a table to examples: which columns hold labels, which hold values, and which neither."""

import warnings
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from qrbm_compile.data.dataset import Dataset, Names
from qrbm_compile.data.layout import CLASS_NAMES, LABELS
from qrbm_compile.data.recordings import Request, cut, is_bookkeeping, pick_channel
from qrbm_compile.data.table import Table, as_label
from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, Mask
from qrbm_compile.model.labels import NO_LABEL
from qrbm_compile.model.recipe import Column
from qrbm_compile.support.words import counted, listing


@dataclass(frozen=True)
class _Roles:
    """What a table's columns are for, by their numbers from 0."""

    label: int | None
    recording: int | None  # Says which recording each row came from.
    values: list[int]
    ignored: set[int]  # As the user or the model asked.
    unused: set[int]  # By our own choice, which the user is told of.
    is_channel: bool  # Whether the values are one column of samples.
    is_remembered: bool  # Whether they are the model's columns, found by their names.


def examples(table: Table, request: Request) -> Dataset:
    """One example per row or, if the request means so, the windows of one column."""
    roles = _roles(table, request)
    _check_distinct(table, roles)
    rows = table.numbers(roles.values)
    if not roles.is_remembered and len(roles.values) != request.width:
        rows, roles = _without_counters(rows, roles)
    if roles.unused:
        which = listing([table.title(c) or f"column {c + 1}" for c in sorted(roles.unused)])
        why = "Inputs are numbers or flags. An index, a counter or a clock can give the class away."
        warnings.warn(f"{table.path}: left out {which}. {why}", stacklevel=1)

    texts = _texts(table, roles)
    whole = _whole_rows(table, rows, texts, roles, request)
    if not whole.all():
        rows, texts = rows[whole], {column: cells[whole] for column, cells in texts.items()}
    titles = tuple(map(table.title, roles.values))
    dataset = Dataset(
        rows,
        labels=None if roles.label is None else texts.get(roles.label),
        recordings=None if roles.recording is None else texts.get(roles.recording),
        columns=titles if table.names else None,
        label=None if roles.label is None else table.name_or_number(roles.label),
        left_out=tuple(map(table.name_or_number, sorted(roles.ignored | roles.unused))),
        gaps=tuple(table.cells.index[~whole].tolist()),
        channel=request.channel if roles.is_channel else None,
        picked=titles if roles.is_channel else (),
        source=str(table.path),
    )
    return cut(dataset, request, table.cells.index) if roles.is_channel else dataset


def _roles(table: Table, request: Request) -> _Roles:
    """The user's word comes first, then the model's, then the columns' names and contents."""
    keys = {column: table.title(column).casefold() for column in table.cells}
    wanted = {name.casefold() for name in request.columns or ()}
    remembered = [c for c in keys if keys[c] in wanted] if wanted <= set(keys.values()) else []
    label, ignored = _named(table, request)
    taken = {label, *ignored, *remembered}
    free = {column: key for column, key in keys.items() if column not in taken}

    recording = next((column for column in free if free[column] == "recording"), None)
    plain = [c for c in free if c != recording and not is_bookkeeping(table.title(c))]
    not_numeric = set(table.cells.select_dtypes(exclude="number")).intersection(plain)
    # A flag with a name such as "target" is no input, as it would give the class away.
    flags = {c for c in not_numeric if table.holds_flags(c) and keys[c] not in LABELS | CLASS_NAMES}
    text = set(filter(table.holds_text, not_numeric - flags))
    if label is None:
        candidates = {column for column in text if table.cells[column].count()}
        spare = len(remembered) + len(plain) - len(text) > request.width
        label = _find_label(table, free, candidates or (flags if spare else set()), request)
    others = sorted(c for c in (*free, *remembered) if c not in (label, recording))
    values = remembered or [column for column in plain if column != label and column not in text]

    if is_channel := request.means_channels(len(values)):
        offered = others if request.channel else [c for c in values if c not in flags]
        values = [offered[pick_channel(list(map(table.title, offered)), request, table.path)]]
    if not values:
        titles = list(map(table.title, table.cells))
        raise QRBMError(f"{table.path} has no column of values, only {listing(titles)}.")
    unused = set() if is_channel or remembered else set(others) - set(values)
    return _Roles(label, recording, values, ignored, unused, is_channel, bool(remembered))


def _named(table: Table, request: Request) -> tuple[int | None, set[int]]:
    """The label's column and the ignored ones, as the user names them or a model remembers."""
    names, width = table.names or (), table.cells.shape[1]
    label, ignore, by_number = request.label, request.ignore, True
    if request.remembered:  # Its numbers hold for the same layout, with or without the label.
        spare = width - request.width
        if isinstance(label, int) and spare == len(ignore):  # Without, later columns move up.
            ignore = tuple(int(n) - 1 if int(n) > label else int(n) for n in ignore)
            label = None
        same_layout = spare == len(ignore) + bool(label) or bool(request.window and spare)
        by_number = same_layout and not (names or request.columns)

    places: dict[Column | None, int] = {}
    if by_number:
        places |= {number: c for c in range(width) for number in (c + 1, str(c + 1))}
    places |= {name.casefold(): column for column, name in enumerate(names)}
    found = {c: places.get(c.casefold() if isinstance(c, str) else c) for c in (label, *ignore)}
    if not request.remembered and (absent := [c for c in found if c and found[c] is None]):
        has = listing(names) or f"numbered from 1 to {width}"
        raise QRBMError(f"{table.path} has no column {absent[0]!r}. Its columns are {has}.")
    return found[label], {place for place in found.values() if place not in (None, found[label])}


def _find_label(table: Table, free: dict[int, str], text: set[int], request: Request) -> int | None:
    """The column with a usual name for classes, or else the only one of `text`, if it repeats."""
    if request.in_folder or LABELS & set(free.values()):
        return next((column for column in free if free[column] in LABELS), None)
    if named := [column for column in free if free[column] in CLASS_NAMES]:
        return named[0] if len(named) == 1 else None
    if len(text) != 1 or (request.width and request.window):
        return None
    (only,) = text
    cells = table.cells[only]
    fewest, most = 1 if request.width else 2, max(10, len(cells) // 2)
    if cells.count() < 0.75 * len(cells) or not fewest <= cells.nunique() <= most:
        return None
    if not table.names and len(cells) > 10 and (cells == cells.iloc[0]).sum() == 1:
        raise table.fault(0, only, "this may be a header or a class. Say which with --label")
    return only


def _check_distinct(table: Table, roles: _Roles) -> None:
    """A model finds its columns again by name, so each needs a name of its own."""
    uses = Counter(name.casefold() for name in table.names or () if name)
    for column in roles.label, roles.recording, *([] if roles.is_channel else roles.values):
        if column is not None and uses[table.title(column).casefold()] > 1:
            raise QRBMError(f"{table.path} has more than one column named {table.title(column)!r}.")


def _without_counters(rows: Floats, roles: _Roles) -> tuple[Floats, _Roles]:
    """Leave out the columns that count the rows, unless there are no others."""
    counts = _counts(rows)
    if counts.all() or not counts.any():
        return rows, roles
    counters = set(np.compress(counts, roles.values).tolist())
    values = [column for column in roles.values if column not in counters]
    unused = roles.unused | counters
    return rows.compress(~counts, axis=1), replace(roles, values=values, unused=unused)


def _counts(rows: Floats) -> Mask:
    """Which columns count the rows. Those of a long table may be shuffled, and skip a few."""
    head = np.sort(rows[:100], axis=0)
    counts = (head % 1 == 0).all(axis=0) & (np.diff(head, axis=0) > 0).all(axis=0)
    suspects = rows[:, counts]  # Whole numbers that all differ, as far as the head shows.
    steps = np.diff(np.sort(suspects, axis=0) if len(rows) > 20 else suspects, axis=0)
    counts[counts] = (steps > 0).all(axis=0) & ((steps == 1).sum(axis=0) >= max(5, len(rows) / 2))
    return np.asarray(counts)


def _texts(table: Table, roles: _Roles) -> dict[int, Names]:
    """The cells of the label's and the recording's column, where those hold anything."""
    columns = (column for column in (roles.label, roles.recording) if column is not None)
    texts = {column: table.convert(column, as_label) for column in columns}
    return {column: cells for column, cells in texts.items() if (cells != NO_LABEL).any()}


def _whole_rows(
    table: Table, rows: Floats, texts: dict[int, Names], roles: _Roles, request: Request
) -> Mask:
    """Training leaves out rows with a gap. Elsewhere that would shift samples or predictions."""
    needed = [] if request.width else texts.values()  # A row without a label can still be run.
    gaps = np.column_stack([np.isnan(rows), *(cells == NO_LABEL for cells in needed)])
    whole = ~gaps.any(axis=1)
    if lines := table.cells.index[~whole].tolist():
        if roles.is_channel or request.width or not whole.any():
            row = whole.argmin()
            column = [*roles.values, *texts][gaps[row].argmax()]
            raise table.fault(row, column, "the value is missing")
        note = f"{table.path}: left out {counted(len(lines), 'row')} with a missing value"
        warnings.warn(f"{note}: line {listing(lines, quote=False)}.", stacklevel=1)
    return np.asarray(whole)
