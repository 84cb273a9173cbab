"""Headings, tables and paragraphs, written for a terminal or for a notebook."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

WIDTH = 100


class Heading(str):
    pass


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str  # "<" or ">" for each column.


Block = Heading | Table | str


def as_text(blocks: Iterable[Block]) -> str:
    lines: list[str] = []
    for block in blocks:
        if isinstance(block, Heading):
            lines += "", block
        elif isinstance(block, Table):
            rows = [block.header, *block.rows]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            styles = [f"{side}{width}" for side, width in zip(block.align, widths, strict=True)]
            lines += ("  " + "  ".join(map(format, row, styles)).rstrip() for row in rows)
        else:
            lines += textwrap.wrap(block, WIDTH, initial_indent="  ", subsequent_indent="    ")
    return "\n".join(lines).lstrip("\n")


def as_html(blocks: Iterable[Block]) -> str:
    parts: list[str] = []
    for block in blocks:
        if isinstance(block, Table):
            rows = (_html_row("td", row, block.align) for row in block.rows)
            parts += "<table>", _html_row("th", block.header, block.align), *rows, "</table>"
        else:
            tag = "h4" if isinstance(block, Heading) else "p"
            parts.append(f"<{tag}>{escape(block)}</{tag}>")
    # The classes keep a notebook from reading dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _html_row(tag: str, cells: Sequence[str], align: str) -> str:
    sides = ("left" if side == "<" else "right" for side in align)
    cell = f'<{tag} style="text-align: {{}}">{{}}</{tag}>'
    return f"<tr>{''.join(map(cell.format, sides, map(escape, cells)))}</tr>"
