"""Working out, from the head of a table, its separator, its decimal mark and its header."""

import csv
import re
from collections import Counter
from itertools import zip_longest

from qrbm_compile.data.recordings import Reading, is_bookkeeping
from qrbm_compile.errors import QRBMError

LABELS = {"label", "labels"}
CLASS_NAMES = {"class", "classes", "target", "category", "outcome", "diagnosis", "species"}
PADDING = " \t,;|\n"  # What spreadsheets and loggers leave at the end of a line.
BLANK = PADDING + '"'  # All that an empty row may hold.
GAPS = {"", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan"}
NUMBER_GAPS = GAPS | {"-", "na", "NAN", "null", "NULL", "None"}  # These may also name a class.

_SAMPLE = slice(-25, None)  # The last lines of the head, which lie below any preamble.
_NUMBER = r"(?i)[-+]?((\d++\.?|\d*+[.,]\d++)(e[-+]?\d+)?|inf(inity)?)"
is_number = re.compile(_NUMBER).fullmatch
_is_value = re.compile(rf"{_NUMBER}|[−(]?\d+[.,．]\d+[-)]?|true|false").fullmatch  # Any spelling.
_is_unit = re.compile(
    r"(?i)|-+|[(\[].*[)\]]|%|°.?|units?:?|class|text|([kcmµun]?([sgvanmw]|pa|hz|nm)"
    r"|k|sec|seconds?|volts?|counts?|rpm|db|deg|rad|bar|psi|in|ips)([/^²*·].*|2)?"
).fullmatch


class Layout:
    """Data has the commonest shape, in which a cell is text (0), a number (1) or a flag (2)."""

    def __init__(self, head: list[str], reading: Reading) -> None:
        lines = [line for line in head if line.strip(BLANK)]
        self.separator = _separator(lines, reading)  # An empty one stands for white space.
        if self.separator == "\t" and _are_aligned(lines[_SAMPLE]):
            lines = [re.sub("\t+", "\t", line) for line in lines]
        rows = [_split(line, self.separator) for line in lines]
        if not rows:
            raise QRBMError("it has no rows of data.")
        shapes = [tuple(1 if is_number(c) else 2 if _is_value(c) else 0 for c in r) for r in rows]
        votes = Counter(shapes[_SAMPLE])  # Rows of only text count for little, since titles are so.
        usual = max(votes, key=lambda shape: votes[shape] * (sum(map(bool, shape)) or 0.25))
        first = shapes.index(usual)
        padding = lines[first].removeprefix(lines[first].rstrip(PADDING))
        self.padded_width = len(usual) + (padding.count(self.separator) if self.separator else 0)

        header, start = self._header(rows, first, reading)
        second = rows[start] if header and start < len(rows) else []
        are_units = all(map(_is_unit, second)) and not GAPS.issuperset(second)  # NA is no unit.
        if are_units and not _recurs(rows, start, reading):
            start += 1
        if start == len(rows):
            raise QRBMError("it has no rows of data.")
        self.start = [index for index, line in enumerate(head) if line.strip(BLANK)][start]
        # np.savetxt writes its header as a comment.
        header[:1] = [name.lstrip("#% ") for name in header[:1] if self.separator or name != "#"]
        self.names, self.width = header, len(header or usual)
        self.decimal = _decimal_mark(rows[start:][_SAMPLE], self.separator)
        reads_as_trained = reading.model and not reading.recipe.encoding  # Such as one of 0.2.0.
        # A workbook arrives as quoted cells between tabs, and its points are always decimal.
        is_localised = self.separator == ";" or (self.separator == "\t" and '"' not in lines[-1])
        if is_localised and self.decimal == "." and not reads_as_trained:
            _refuse_thousands_points(rows[start:])
        # These columns stay as they are written, since a class may be "01".
        named = reading.recipe.label, *reading.recipe.categories
        tags = {*LABELS, *CLASS_NAMES, "recording", *(str(name).casefold() for name in named)}
        columns = enumerate(zip_longest(usual, map(str.casefold, self.names), fillvalue=""))
        self.texts = [n for n, (value, name) in columns if not value or tags & {name, str(n + 1)}]

    def without_alignment(self, line: str) -> str:
        """A line with single tabs, if the others only align its cells and mark no gaps."""
        cells = [cell for cell in line.rstrip(PADDING).split("\t") if cell]
        return "\t".join(cells) if len(cells) == self.width <= line.rstrip().count("\t") else line

    def count_cells(self, line: str) -> int:
        """A line's cells. Empty ones at its end count only if no separator is missing."""
        written = line.count(self.separator) + 1 if self.separator else 0
        if self.padded_width <= written == self.width:  # The usual case, which needs no split.
            return written
        cells = len(_split(line, self.separator))
        return max(cells, self.width) if written >= max(self.padded_width, self.width) else cells

    def _header(self, rows: list[list[str]], first: int, reading: Reading) -> tuple[list[str], int]:
        """The header's cells, if any, and the index of the next row. Higher rows are titles."""
        usual, width = rows[first], len(rows[first])
        given = {str(c).casefold() for c in (reading.recipe.label, *reading.recipe.ignore) if c}
        below = {cell.casefold() for cells in rows[first + 1 :] for cell in cells}
        for index, cells in reversed(list(enumerate(rows[: first + 1]))):
            names = {cell.lstrip("#% ").casefold() for cell in cells if not is_number(cell)} - below
            is_setting = len(cells) == 2 and index < first - 1  # Such as "Class,A" in a preamble.
            is_known = names & (LABELS | given) or (names & CLASS_NAMES and not is_setting)
            if 2 * len(cells) > width and (is_known or _is_numbered(rows, index, reading)):
                return cells, index + 1
        if not any(map(_is_value, usual)) and not _recurs(rows, first, reading):
            return usual, first + 1  # In a table of text, a header has the shape of the data.
        while first and (
            _is_faulty_data(rows[first - 1], usual) or _recurs(rows, first - 1, reading)
        ):
            first -= 1  # So that a fault in the first rows is reported, not taken for a title.
        two_above, above = [[], [], *rows][first : first + 2]
        unlike_names = len({*above}) < width or any(map(is_number, above))
        are_units = len(two_above) >= width and all(map(_is_unit, above))
        if are_units or (unlike_names and len(two_above) == len(above) == width):
            return two_above, first - 1
        fits = width <= len(above) - (above[:1] == ["#"]) <= self.padded_width
        return above if fits else [], first


def _split(line: str, separator: str) -> list[str]:
    """The cells of one line, without quotes and padding."""
    line = line.rstrip(PADDING) if separator else " ".join(line.rstrip(PADDING).split())
    cells = line.split(separator or " ")
    if '"' in line:
        (cells,) = csv.reader([line], delimiter=separator or " ", skipinitialspace=True)
    return [cell.strip() for cell in cells]


def _separator(lines: list[str], reading: Reading) -> str:
    """The first of the usual separators that sets a value apart in a good share of the lines."""
    sample, counts, splitting = lines[_SAMPLE], {}, []
    for separator in ("\t", ";", "|", ",", ""):
        rows = [_split(line, separator) for line in sample if separator in line]
        counts[separator] = sum(any(map(_is_value, cells)) for cells in rows)
        if 2 * sum(len(cells) > 1 for cells in rows) > len(sample):
            splitting.append(separator)
    best = next(separator for separator in counts if 2 * counts[separator] >= max(counts.values()))
    if splitting and (not best or 4 * counts[best] < len(sample)):
        best = splitting[0]  # A table of text has no values to set apart.
    elif "," in splitting and best not in lines[0]:
        widths = {len(_split(line, ",")) for line in lines}
        best = "," if len(widths) == 1 else best  # Commas fit the header too, and the other not.
    return "" if best == "," and _has_decimal_commas(lines, reading) else best


def _has_decimal_commas(lines: list[str], reading: Reading) -> bool:
    """Whether commas stand inside numbers, as in `1,05` and `1,5 2,5`, and separate no cells."""
    words = [[word for word in line.rstrip(PADDING).split() if "," in word] for line in lines]
    could_be = [all(re.fullmatch(r"-?\d+,\d+([eE]\S+)?", word) for word in own) for own in words]
    start = next((n for n, own in enumerate(words) if own and could_be[n]), None)
    if start is None or not all(could_be[start:]):
        return False
    numbers = {word for own in words[start:] for word in own}
    if any(n.startswith("-0,") for n in numbers) or max(map(len, words[start:])) > 1:
        return True  # No whole number is written -0, and no table has two kinds of separator.
    above = lines[start - 1].split() if start else []
    two_names = "," in "".join(above) and not _is_unit(above[-1])  # Unlike "Acceleration, g".
    if two_names or numbers <= {"0,0", "0,1", "1,0", "1,1"}:
        return False
    leading_zeros = any(re.search(r",0\d", n) for n in numbers)
    if above and (leading_zeros or (start == 1 and len(above) == len(lines[1].split()))):
        return True  # The header has one name for the number.
    recipe, takes_two = reading.recipe, reading.model and reading.model.width == 2
    needs_two_columns = recipe.label or recipe.ignore or recipe.channel or takes_two
    if needs_two_columns and not leading_zeros:
        return False
    raise QRBMError(
        f"{words[start][0]!r} may be one number with a decimal comma, or two numbers. "
        "Name the columns in the first line, right above the data, as x or as x,y."
    )


def _decimal_mark(sample: list[list[str]], separator: str) -> str:
    numbers = [cell for cells in sample for cell in cells[:200] if is_number(cell)]
    commas, points = [n for n in numbers if "," in n], sum("." in n for n in numbers)
    if separator == ";":
        return "," if len(commas) >= points else "."
    if len(commas) > points and all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", n) for n in commas):
        raise QRBMError(f"the comma in {commas[0]!r} may mark decimals or thousands. Use points.")
    return "," if len(commas) > points else "."


def _refuse_thousands_points(rows: list[list[str]]) -> None:
    """Refuse a table in which every point may mark thousands, and some stand beside integers."""
    pointed = {cell for cells in rows for cell in cells if "." in cell and is_number(cell)}
    if not all(re.fullmatch(r"[-+]?[1-9]\d{0,2}\.\d{3}", cell) for cell in pointed):
        return
    for column in zip_longest(*rows, fillvalue=""):
        if (found := pointed.intersection(column)) and any(map(str.isdecimal, column)):
            raise QRBMError(
                f"the point in {min(found)!r} may mark decimals or thousands. Save the table "
                "without thousands separators, or with commas between its cells."
            )


def _are_aligned(lines: list[str]) -> bool:
    """Whether rows differ in their tabs and not in their filled cells, so that tabs are no gaps."""
    rows = [line.rstrip("\n").split("\t") for line in lines]
    rows = [cells for cells in rows if any(map(_is_value, cells))]
    return len({sum(map(bool, cells)) for cells in rows}) == 1 < len(set(map(len, rows)))


def _recurs(rows: list[list[str]], index: int, reading: Reading) -> bool:
    """Whether half of this row's cells are words that its columns repeat, as categories do."""
    below = {(n, cell) for cells in rows[index + 1 :] for n, cell in enumerate(cells)}
    known = {value for values in reading.recipe.categories.values() for value in values}
    cells = [(n, cell) for row in rows[index : index + 1] for n, cell in enumerate(row) if cell]
    words = [(n, cell) for n, cell in cells if not _is_value(cell) and cell not in NUMBER_GAPS]
    return 2 * sum(word in below or word[1] in known for word in words) >= max(1, len(cells))


def _is_numbered(rows: list[list[str]], index: int, reading: Reading) -> bool:
    """Whether this row is a header of numbers: the model's names, or a count from 0 or 1."""
    top, below, width = rows[index], rows[index + 1 :], len(rows[index])
    numbers, is_top = [*map(str, range(width))], not index or len(rows[index - 1]) != width
    if not top[0] or (is_bookkeeping(top[0]) and is_number(rows[-1][0])):  # After an index.
        has_index = "".join(cells[0] for cells in below[:3]) in ("012", "123")
        return any(map(is_number, top)) and (top[1:] == numbers[:-1] or (is_top and has_index))
    inputs = set(reading.recipe.columns or ())
    is_expected = inputs <= {*top} and not inputs <= {"0", "1"}
    if top[0] == "1" and width > 2 and not (reading.model or reading.means_channels(width)):
        numbers = [str(number + 1) for number in range(width)]
    if not is_top or is_expected or top != numbers:
        return is_top and is_expected
    above_integers = all(cell.lstrip("-").isdigit() for cell in rows[-1])
    above_bits = {cell for cells in below for cell in cells if is_number(cell)} <= {"0", "1"}
    if above_integers and (width == 2 or (width == 3 and not above_bits)):
        raise QRBMError(f"{', '.join(top)} may be a header or data. Name the columns in words.")
    return width > 1 or not above_integers  # A lone 0 above integers is kept as a sample.


def _is_faulty_data(cells: list[str], usual: list[str]) -> bool:
    """Whether most cells where values belong hold one alike, a gap or an error like #DIV/0!."""
    filled = [(c, like) for c, like in zip(cells, usual, strict=False) if c and _is_value(like)]
    unlike = [c for c, like in filled if not _is_value(c) or c.isalpha() != like.isalpha()]
    words = [cell for cell in unlike if cell not in NUMBER_GAPS and not cell.endswith("!")]
    return 2 * len(words) < len(filled) + (len(cells) == len(usual))  # A full row wins a tie.
