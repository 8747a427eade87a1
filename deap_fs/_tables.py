"""Tables for a terminal and for a notebook."""

import sys
from collections.abc import Sequence
from html import escape

# A paragraph, or the header and the rows of a table.
Part = str | tuple[list[str], list[list[str]]]
# These classes stop a notebook from typesetting the text between two dollar signs as a formula.
_NO_FORMULAS = 'class="tex2jax_ignore mathjax_ignore"'
# A browser may break a longer word anywhere. Shorter ones, and so all numbers, stay whole.
_LONGEST_WORD = 32


def printable(text: str) -> str:
    """Escape the characters that standard output cannot encode, such as Greek under cp1252."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def text_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Lay out cells in left-aligned columns, as text that can be printed."""
    lines = [[printable(str(cell)) for cell in line] for line in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def html_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Lay out cells as an HTML table, escaping any markup in them."""

    def line(tag: str, cells: Sequence[object]) -> str:
        return f"<tr>{''.join(_html_cell(tag, str(cell)) for cell in cells)}</tr>"

    body = "".join(line("td", row) for row in rows)
    return f"<table {_NO_FORMULAS}><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"


def _html_cell(tag: str, text: str) -> str:
    is_long = any(len(word) > _LONGEST_WORD for word in text.split())
    style = "text-align:left" + ";overflow-wrap:anywhere;min-width:12em" * is_long
    return f'<{tag} style="{style}">{escape(text)}</{tag}>'


def name_list(names: Sequence[str], most: int = 12) -> str:
    """Join names for one cell, and count those beyond the first ``most``."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def text_parts(parts: Sequence[Part]) -> str:
    """Lay out paragraphs and tables as text that can be printed."""
    blocks = (part if isinstance(part, str) else text_table(*part) for part in parts)
    return printable("\n\n".join(blocks))


def html_parts(parts: Sequence[Part]) -> str:
    """Lay out paragraphs and tables as HTML, escaping any markup in them."""
    content = "".join(
        f"<p>{escape(part)}</p>" if isinstance(part, str) else html_table(*part) for part in parts
    )
    return f'<div {_NO_FORMULAS} style="overflow-wrap:break-word">{content}</div>'


class Printed:
    """A result that shows the same paragraphs and tables in a terminal and in a notebook."""

    def _parts(self) -> Sequence[Part]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return text_parts(self._parts())

    def _repr_html_(self) -> str:
        return html_parts(self._parts())
