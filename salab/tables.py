"""Rows as HTML, terminal text or CSV. A user's text stays text in all three."""

import csv
import io
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from html import escape
from numbers import Integral, Real
from textwrap import fill
from typing import Any

#: Each row maps a column's name to its cell. A row may leave columns out.
Row = dict[str, Any]
Rows = Sequence[Mapping[str, Any]]


class Share(float):
    """A number from 0 to 1 that people read as a percentage."""


def cell_text(value: Any) -> str:
    """A cell as people read it. Control characters are spelt out, so no terminal obeys them.

    >>> [cell_text(value) for value in (7776, Share(0.754), 0.123456, None, "a\\tb")]
    ['7,776', '75.4%', '0.123', '', 'a\\\\tb']
    """
    if isinstance(value, Share):
        return f"{value:.1%}"
    if _is_number(value):
        exact = isinstance(value, Integral)
        return f"{value:,}" if exact else format(value, ",.0f" if abs(value) >= 100 else ".3g")
    text = "" if value is None else str(value)
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def html_table(rows: Rows) -> str:
    columns = _columns(rows)

    def line(tag: str, row: Mapping[str, Any]) -> str:
        return "".join(
            f'<{tag} style="text-align:{side};padding:2px 8px">'
            f"{escape(cell_text(row.get(name)))}</{tag}>"
            for name, side in columns.items()
        )

    head = line("th", {name: name for name in columns})
    body = "".join(f"<tr>{line('td', row)}</tr>" for row in rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def text_table(rows: Rows, width: int = 80) -> str:
    """Aligned columns. The widest text gives up its middle to fit `width`; a number never does."""
    columns = _columns(rows)
    cells = {name: [name, *(cell_text(row.get(name)) for row in rows)] for name in columns}
    widths = {name: max(map(len, column)) for name, column in cells.items()}
    texts = [name for name, side in columns.items() if side == "left"]
    while texts and (excess := sum(widths.values()) + 2 * len(widths) - 2 - width) > 0:
        widest = max(texts, key=lambda name: widths[name])
        widths[widest] = max(min(widths[widest], 10), widths[widest] - excess)
        texts.remove(widest)
    for name, side in columns.items():
        align, size = (str.ljust if side == "left" else str.rjust), widths[name]
        cells[name] = [align(shorten(cell, size), size) for cell in cells[name]]
        cells[name].insert(1, "-" * size)
    return "\n".join("  ".join(line).rstrip() for line in zip(*cells.values(), strict=True))


class Document(ABC):
    """A title, tables and remarks: HTML in a notebook, and 80 columns of text anywhere else."""

    @abstractmethod
    def _parts(self) -> tuple[str, Sequence[Rows], Sequence[str]]: ...

    def __repr__(self) -> str:
        title, tables, remarks = self._parts()
        title, *lines = (fill(cell_text(x), 80, break_on_hyphens=False) for x in (title, *remarks))
        pages = [text_table(page) for rows in tables for page in _pages(rows)]
        return "\n\n".join([title, *pages, "\n".join(lines)])

    def _repr_html_(self) -> str:
        title, tables, remarks = self._parts()
        title, *lines = (f"<p>{escape(cell_text(line))}</p>" for line in (title, *remarks))
        body = "".join([title, *map(html_table, filter(None, tables)), *lines])
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def csv_text(rows: Rows) -> str:
    """CSV, with an apostrophe before any text that a spreadsheet would take for a formula."""

    def guarded(value: Any) -> Any:
        formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if formula else value

    text = io.StringIO()
    writer = csv.DictWriter(text, list(_columns(rows)))
    writer.writeheader()
    writer.writerows({name: guarded(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def shorten(text: str, size: int) -> str:
    """`text` in at most `size` letters, keeping both ends, since layer names differ at either."""
    head = (size - 3) // 3
    return text if len(text) <= size else f"{text[:head]}...{text[head + 3 - size :]}"


def _pages(rows: Rows) -> list[Rows]:
    """Tables that fit 80 columns, each led by the first column, which may be shortened to 20."""
    widths = {
        name: max(len(name), *(len(cell_text(row.get(name))) for row in rows))
        for name in _columns(rows)
    }
    names, room = list(widths), 0
    pages: list[list[str]] = []
    for name in names[1:]:
        if widths[name] + 2 > room:
            pages.append(names[:1])
            room = 80 - min(20, widths[names[0]])
        pages[-1].append(name)
        room -= widths[name] + 2
    return [[{name: row.get(name) for name in page} for row in rows] for page in pages]


def _is_number(value: Any) -> bool:
    return not isinstance(value, str | bool) and isinstance(value, int | float | Real)


def _columns(rows: Rows) -> dict[str, str]:
    """Each column, and the side that it lines up on: the right if it holds a number."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {
        name: "right" if any(_is_number(row.get(name)) for row in rows) else "left"
        for name in names
    }
