"""Column names and cell words with a fixed meaning."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from benchmark.core.exceptions import InputError

MISSING_WORDS = frozenset(["", "nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "?", "bad", "#value!", "#div/0!"])
BOOLEAN_WORDS = {
    **dict.fromkeys(["on", "true", "yes", "open", "wahr", "vrai", "verdadero"], 1),
    **dict.fromkeys(["off", "false", "no", "closed", "falsch", "faux", "falso"], 0),
}
TIME_NAME = re.compile(
    r"[_@#]? ?(date[ _/-]?time|time[ _]?stamp|time|date|zeit(stempel)?|datum|uhrzeit|ts|epoch|unix[ _]?time)"
    r"([ _]?(\(.*\)|\[.*\]|utc|s|ms))?"
)
# These two match a name's words, joined by spaces.
TAG_NAME = re.compile(
    r"(tag|sensor|signal|channel|variable|metric|parameter|param|field|point|item|series|measurement|key|messstelle)"
    r" ?(name|id|path|key|code|no|number)?|name"
)
ENTITY_NAME = re.compile(
    r"(machine|device|asset|equipment|host|server|turbine|engine|vehicle|station|site|plant|entity|node|meter|maschine"
    r"|anlage) ?(name|id|key|code|no|nr|number)?|(unit|pump|motor|line) ?(name|id|no|nr|number)|serial( ?(no|number))?"
)


def normalize_name(name: object) -> str:
    """Return `name` as text in Unicode form NFKC, case-folded and with single spaces."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


def split_words(name: object) -> list[str]:
    """Return the lower-case words of a name in snake_case, camelCase or plain text."""
    return re.findall(r"[^\W_]+", normalize_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))))


def is_name_match(pattern: re.Pattern[str], name: object) -> bool:
    """Return whether `pattern` matches all the words of `name`, joined by spaces."""
    return bool(pattern.fullmatch(" ".join(split_words(name))))


def match_columns(names: Sequence[Any], columns: Iterable[Any], source: object) -> list[Any]:
    """Return the column for each of `names`: an exact match, or else one that is equal after `normalize_name`.

    Raises:
        InputError: `source`, which has these `columns`, lacks one of `names`.
    """
    columns = list(columns)
    if {*columns}.issuperset(names):
        return list(names)
    by_name = {normalize_name(column): column for column in columns} | {str(column): column for column in columns}
    matches = [by_name.get(str(name), by_name.get(normalize_name(name))) for name in names]
    if None in matches:
        raise InputError(
            f"{source} has no column {names[matches.index(None)]!r}; it has {', '.join(map(str, columns[:60]))}"
        )
    return matches
