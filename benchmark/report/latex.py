"""Tables and figures as LaTeX floats, and a document that includes them. They need booktabs and graphicx."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import batched

from benchmark.ranking.entries import Estimate
from benchmark.ranking.tables import CHANCE_PREFIX, Row, Table
from benchmark.report.charts import Chart
from benchmark.report.exports import find_numeric_columns

ESCAPES = {
    **{character: rf"\{character}" for character in "&%#_{}"},
    **{"\\": r"$\backslash$", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": "$|$", "$": r"$\$$"},
    **{"<": "$<$", ">": "$>$", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", '"': "''"},
    **{"†": r"$^\dagger$", "‡": r"$^\ddagger$", "§": r"$^\S$", "±": r"$\pm$", "χ": r"$\chi$"},
    **{"²": "$^2$", "³": "$^3$", "°": r"$^\circ$"},
}
PACKAGES = r"\usepackage{booktabs,graphicx}"
MAX_FLOAT_ROWS = 36  # a longer table continues in further floats
MAX_COLUMN_CHARACTERS = 62  # a wider table spans both columns of a two-column page
MAX_WORD_LENGTH = 16  # a longer word, such as a path, gets break points


@lru_cache(4096)
def escape_latex(text: str) -> str:
    """Return `text` as LaTeX source that prints it. pdfLaTeX lacks other scripts, so they become code points."""
    return "".join(ESCAPES.get(character) or _escape_character(character) for character in text)


def format_latex_table(table: Table, label: str) -> str:
    r"""Return `table` as floats that are no wider than the text. The first has `\label{tab:<label>}`."""
    alignments = "".join("r" if is_numeric else "l" for is_numeric in find_numeric_columns(table))
    width = sum(max(len(str(value)) for value in column) + 2 for column in zip(table.header, *table.rows))
    environment = "table*" if width > MAX_COLUMN_CHARACTERS else "table"
    is_marked = any(isinstance(value, Estimate) and value.best for row in table.rows for value in row)
    caption = f"{table.title}." + " The best value is in bold, and the second best is underlined." * is_marked
    lines = [f"% Needs {PACKAGES}"]
    parts = list(batched(table.rows, MAX_FLOAT_ROWS)) or [()]
    for index, rows in enumerate(parts):
        notes = _escape_paragraph(" ".join(table.notes)) if index == len(parts) - 1 else ""
        lines += [
            rf"\begin{{{environment}}}[tbp]\sloppy",
            _format_caption(caption, f"tab:{label}")
            if index == 0
            else rf"\caption{{Table~\ref{{tab:{label}}}, continued.}}",
            r"\centering\footnotesize\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{alignments}}}",
            *(r"\toprule", _format_row([*table.header]), r"\midrule", *_format_body(rows), r"\bottomrule"),
            r"\end{tabular}}",
            *[rf"\par\smallskip{{\scriptsize\raggedright {notes}\par}}"] * bool(notes),
            rf"\end{{{environment}}}",
        ]
    return "\n".join([*lines, ""])


def format_latex_figure(chart: Chart, label: str) -> str:
    r"""Return a float that shows `figures/<label>.pdf`, with its caption and `\label{fig:<label>}`."""
    graphic = rf"\includegraphics[width=3.3in,height=0.65\textheight,keepaspectratio]{{figures/{label}.pdf}}"
    lines = [
        f"% Needs {PACKAGES}",
        r"\begin{figure}[tbp]\sloppy",
        rf"\centerline{{\resizebox{{\ifdim\width>\linewidth\linewidth\else\width\fi}}{{!}}{{{graphic}}}}}",
        _format_caption(" ".join([f"{chart.title}.", *chart.notes]), f"fig:{label}"),
        r"\end{figure}",
    ]
    return "\n".join([*lines, ""])


def format_latex_document(sections: dict[str, list[str]], citations: dict[str, dict[str, Sequence[str]]]) -> str:
    """Return a two-column article.

    Args:
        sections: By section title, the paths of the floats to include.
        citations: By heading such as "Models", the BibTeX keys of each name.
    """
    lines = [r"\documentclass[twocolumn]{article}", PACKAGES, r"\begin{document}\sloppy", r"\section*{Experiments}"]
    for heading, names in citations.items():
        cited = (_escape_paragraph(name) + rf"~\cite{{{','.join(keys)}}}" * bool(keys) for name, keys in names.items())
        lines.append(rf"\paragraph{{{heading}.}} {', '.join(cited)}.")
    lines += [r"\bibliographystyle{plain}", r"\bibliography{references}"]
    for title, paths in sections.items():
        lines += [f"% {title}", *(rf"\input{{{path}}}" for path in paths), r"\clearpage"]
    return "\n".join([*lines, r"\end{document}", ""])


def _escape_character(character: str) -> str:
    is_latin = unicodedata.normalize("NFD", character)[0].isascii() or character in "ßæÆøØœŒ"
    return character if is_latin and character.isprintable() else f"U+{ord(character):04X}"


def _escape_paragraph(text: str) -> str:
    pieces = re.split(rf"(\S{{{MAX_WORD_LENGTH}}})(?=\S{{4}})", text)
    escaped = "".join(escape_latex(piece) + r"\allowbreak{}" * (index % 2) for index, piece in enumerate(pieces))
    return re.sub(r"(\$\^\\(?:d?dagger|S)\$) ", r"\1~", escaped)  # a marker stays on the line of its explanation


def _format_caption(text: str, label: str) -> str:
    return rf"\caption{{{_escape_paragraph(text)}}}\label{{{label}}}"


def _format_body(rows: Sequence[Row]) -> list[str]:
    """A rule separates the chance rows from the methods."""
    lines = list(map(_format_row, rows))
    if index := next((index for index, row in enumerate(rows) if str(row[0]).startswith(CHANCE_PREFIX)), 0):
        lines.insert(index, r"\midrule")
    return lines


def _format_row(row: Row) -> str:
    return " & ".join(map(_format_value, row)) + r" \\"


def _format_value(value: str | Estimate) -> str:
    if isinstance(value, str):
        return escape_latex(value)
    mean, uncertainty = (_format_number(part) for part in value.format_parts())
    mean = rf"\textbf{{{mean}}}" if value.best else rf"\underline{{{mean}}}" if value.is_second else mean
    return rf"{mean} {{\scriptsize {uncertainty}}}" if uncertainty else mean


def _format_number(text: str) -> str:
    mantissa, _, exponent = text.partition("e")
    if exponent:
        return rf"${mantissa}\cdot10^{{{int(exponent)}}}$"
    return text.replace("-", "$-$").replace("±", ESCAPES["±"]).replace("%", ESCAPES["%"])
