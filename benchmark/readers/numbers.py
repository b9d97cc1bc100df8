"""Numbers as locales and spreadsheets write them."""

import math
import re
from collections.abc import Iterable

from benchmark.core.names import BOOLEAN_WORDS, MISSING_WORDS, normalize_name

PLAIN_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # the mark can be decimal or separate thousands
GROUPED_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}([.,' \u2019])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?")
DECIMAL_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?|[-+]?inf(?:inity)?")


def parse_number(text: str, decimal: str | None) -> float | None:
    """Return the number in a cell, NaN for a word that means missing, or None if the cell is neither.

    Args:
        text: The cell.
        decimal: The decimal mark, used only for text such as 1,234 or 1.234. If None, 1,234 is not a number.
    """
    word = normalize_name(text).replace("\u2212", "-")
    if word in MISSING_WORDS:
        return math.nan
    if word in BOOLEAN_WORDS:
        return float(BOOLEAN_WORDS[word])
    word = word.removesuffix("%").rstrip()
    if AMBIGUOUS_NUMBER.fullmatch(word):
        if decimal is None and "," in word:
            return None
        return float(word.replace("." if decimal == "," else ",", "").replace(",", "."))
    if grouped := GROUPED_NUMBER.fullmatch(word):
        word = word.replace(grouped[1], "")
    return float(word.replace(",", ".")) if DECIMAL_NUMBER.fullmatch(word) else None


def detect_decimal(cells: Iterable[str]) -> str | None:
    """Return the decimal mark of most of the cells that show it beyond doubt, or None if none does."""
    votes = {".": 0, ",": 0}
    for cell in map(str.strip, cells):
        if ("." in cell or "," in cell) and not AMBIGUOUS_NUMBER.fullmatch(cell):
            if grouped := GROUPED_NUMBER.fullmatch(cell):
                marks = {".", ","} - {grouped[1]} if grouped[1] in ".," else {".", ","} & {*cell}
                votes[marks.pop()] += 1
            elif DECIMAL_NUMBER.fullmatch(cell.lower().removesuffix("%")):
                votes["," if "," in cell else "."] += 1
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def is_status_word(text: str) -> bool:
    """Return whether a cell is a message in place of a reading, such as `I/O Timeout`, and not a mistyped number."""
    return not re.search(r"\d", text) or bool(re.match(r"\W*(err|e\d|bad|fault|status|code|#)", text, re.IGNORECASE))
