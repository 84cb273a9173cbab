"""From a table to examples: which columns hold labels, which hold values, and which neither."""

import warnings
from collections import Counter
from typing import Any

import numpy as np

from qrbm_compile.data.dataset import Dataset
from qrbm_compile.data.layout import CLASS_NAMES, LABELS
from qrbm_compile.data.recordings import Request, cut, is_bookkeeping, pick_channel
from qrbm_compile.data.table import Table, as_label
from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, Mask
from qrbm_compile.model.labels import NO_LABEL
from qrbm_compile.support.words import counted, listing


def examples(table: Table, request: Request) -> Dataset:
    """One example per row or, if the request means so, the windows of one column."""
    names = dict(enumerate(table.names or (f"column {c + 1}" for c in table.cells)))
    keys = {column: name.casefold() for column, name in names.items()}
    wanted = {name.casefold() for name in request.columns or ()}
    needed = [c for c in keys if keys[c] in wanted] if wanted <= {*keys.values()} else []
    label, ignored = _chosen(table, request)
    free = {c: keys[c] for c in sorted(keys.keys() - {label, *ignored, *needed})}
    group = next((column for column in free if free[column] == "recording"), None)
    plain = [column for column in free if column != group and not is_bookkeeping(names[column])]
    words = {*filter(table.holds_text, {*table.cells.select_dtypes(exclude="number")} & {*plain})}
    label = _find_label(table, free, words, request) if label is None else label
    untagged = [column for column in sorted([*free, *needed]) if column not in (label, group)]
    values = needed or [column for column in plain if column != label and column not in words]
    if is_recording := request.means_channels(len(values)):
        offered = untagged if request.channel else values
        values = [offered[pick_channel([names[c] for c in offered], request, table.path)]]
    if not values:
        raise QRBMError(f"{table.path} has no column of values, only {listing(names.values())}.")
    uses = Counter(filter(None, keys.values()))
    for column in [label, group] if is_recording else [label, group, *values]:
        if column is not None and uses[keys[column]] > 1:
            raise QRBMError(f"{table.path} has more than one column named {names[column]!r}.")

    rows = table.numbers(values)
    if not needed and len(values) != request.width and 0 < sum(kept := ~_counts(rows)) < len(kept):
        rows, values = rows.compress(kept, axis=1), np.compress(kept, values).tolist()
    if unused := [] if is_recording or needed else sorted({*untagged} - {*values}):
        which = listing([names[column] or f"column {column + 1}" for column in unused])
        why = "Text is no input, and an index, a counter or a clock can give the class away."
        warnings.warn(f"{table.path}: left out {which}. {why}", stacklevel=1)
    ids = {column: (table.names and names[column]) or column + 1 for column in names}
    tags = {"labels": label, "recordings": group}
    dataset = Dataset(
        **_whole_rows(table, rows, values, tags, is_recording, request),
        source=str(table.path),
        channel=request.channel if is_recording else None,
        picked=(names[values[0]],) if is_recording else (),
        columns=tuple(names[column] for column in values) if table.names else None,
        label=None if label is None else ids[label],
        left_out=tuple(ids[column] for column in sorted([*ignored, *unused])),
    )
    return cut(dataset, request, table.cells.index) if is_recording else dataset


def _chosen(table: Table, request: Request) -> tuple[int | None, set[int]]:
    """The label's column and the ignored ones, as the user names them or a model remembers."""
    names, width = table.names or (), table.cells.shape[1]
    label, ignore, by_number = request.label, request.ignore, True
    if request.remembered:  # Its numbers hold for the same layout, with or without the label.
        spare = width - request.width
        if isinstance(at := label, int) and spare == len(ignore):
            label, ignore = None, tuple(int(n) - (int(n) > at) for n in ignore)
        same = spare == len(ignore) + bool(label) or bool(request.window and spare)
        by_number = same and not (names or request.columns)
    places: dict[Any, int] = {n: c for c in range(width * by_number) for n in (c + 1, str(c + 1))}
    places |= {name.casefold(): column for column, name in enumerate(names)}
    found = {c: places.get(c.casefold() if isinstance(c, str) else c) for c in (label, *ignore)}
    if not request.remembered and (absent := [c for c in found if c and found[c] is None]):
        has = listing(names) or f"numbered from 1 to {width}"
        raise QRBMError(f"{table.path} has no column {absent[0]!r}. Its columns are {has}.")
    return found[label], {place for place in found.values() if place not in (None, found[label])}


def _find_label(table: Table, free: dict[int, str], words: set[int], request: Request) -> Any:
    """The column with a usual name for classes, or else the only one of text, if that repeats."""
    if request.in_folder or LABELS & {*free.values()}:
        return next((column for column in free if free[column] in LABELS), None)
    if named := [column for column in free if free[column] in CLASS_NAMES]:
        return named[0] if len(named) == 1 else None
    filled = [column for column in words if table.cells[column].count()]
    if len(filled) != 1 or (request.width and request.window):
        return None
    cells = table.cells[filled[0]]
    classes = range(1 if request.width else 2, max(10, len(cells) // 2) + 1)
    if cells.count() < 0.75 * len(cells) or cells.nunique() not in classes:
        return None
    if not table.names and len(cells) > 10 and (cells == cells.iloc[0]).sum() == 1:
        raise table.fault(0, filled[0], "this may be a header or a class. Say which with --label")
    return filled[0]


def _counts(rows: Floats) -> Mask:
    """Which columns count the rows. Those of a long table may be shuffled, and skip a few."""
    head = rows[:100]
    counts = (head % 1 == 0).all(axis=0) & (np.diff(np.sort(head, axis=0), axis=0) > 0).all(axis=0)
    steps = np.diff(np.sort(rows[:, counts], axis=0) if len(rows) > 20 else rows[:, counts], axis=0)
    counts[counts] = (steps > 0).all(axis=0) & ((steps == 1).sum(axis=0) >= max(5, len(rows) / 2))
    return np.asarray(counts)


def _whole_rows(
    table: Table, rows: Floats, values: list[int], tags: Any, is_recording: bool, request: Request
) -> dict[str, Any]:
    """Training leaves out rows with a gap. Elsewhere that would shift samples or predictions."""
    texts = {c: table.convert(c, as_label) for c in tags.values() if c is not None}
    texts = {column: cells for column, cells in texts.items() if (cells != NO_LABEL).any()}
    needed = [] if request.width else texts.values()  # A row without a label can still be run.
    gaps = np.column_stack([np.isnan(rows), *(cells == NO_LABEL for cells in needed)])
    whole = ~gaps.any(axis=1)
    if lines := tuple(table.cells.index[~whole].tolist()):
        if is_recording or request.width or not whole.any():
            row = whole.argmin()
            raise table.fault(row, [*values, *texts][gaps[row].argmax()], "the value is missing")
        note = f"{table.path}: left out {counted(len(lines), 'row')} with a missing value"
        warnings.warn(f"{note}: line {listing(lines, quote=False)}.", stacklevel=1)
        rows, texts = rows[whole], {column: cells[whole] for column, cells in texts.items()}
    return {"rows": rows, "gaps": lines} | {field: texts.get(tags[field]) for field in tags}
