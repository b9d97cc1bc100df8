"""The grammar of one written timestamp: a date, a time of day and a zone."""

import re
from datetime import date
from functools import lru_cache
from typing import NamedTuple

# Prefixes of the month names in English, German, French, Spanish, Italian, Portuguese and Dutch.
MONTH_PREFIXES = (
    *("jan|jän|ene|gen", "feb|f[eé]v", "mar|mär|mrz|mrt|maa", "apr|avr|abr", "ma[yig]|mei", "jun|juin|giu"),
    *("jul|juil|lug", "aug|ao[uû]|ago", "se[pt]", "o[ck]t|ott|out", "nov", "de[cz]|déc|dic"),
)
# UTC offsets in hours. CST and IST are absent because each is in wide use for several zones.
ZONE_OFFSETS_H = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2},
    **{"EET": 2, "EEST": 3, "SAST": 2, "MSK": 3, "SGT": 8, "HKT": 8, "AWST": 8, "JST": 9, "KST": 9},
    **{"ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "BRT": -3, "EST": -5, "EDT": -4},
    **{"CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10},
}
DATE_ORDERS = ("dmy", "mdy", "ymd")

_MONTH, _SEPARATOR = "[A-Za-zäéû]{3,}", "(?:st|nd|rd|th)?[-/., 年月]+"
# Both `re` and pyarrow's RE2 compile this pattern.
TIMESTAMP_PATTERN = (
    r"^\s*(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? +)?"
    rf"(?P<date>(?:\d{{1,4}}|{_MONTH}){_SEPARATOR}(?:\d{{1,2}}|{_MONTH}){_SEPARATOR}(?:\d{{4}}|\d{{1,2}})"
    rf"|\d{{8}}|\d{{1,2}}{_MONTH}(?:\d{{4}}|\d\d))(?P<clock>(?:\D.*)?)$"
)
TIMESTAMP = re.compile(TIMESTAMP_PATTERN)
CLOCK = re.compile(
    r"[-T_,:.日\s]*(?:(?P<hour>\d{1,2})(?:(?:[:.h-]|(?<=\d\d))(?P<minute>\d\d)"
    r"(?:[:.-]?(?P<second>\d\d)(?:[.,:](?P<fraction>\d+))?)?)?)?\s*(?:(?P<half>[ap])\.? ?m\b\.?)?\s*"
    r"(?P<zone>[a-z][a-z_/]*)?\s*(?:(?P<sign>[-+])(?P<zone_hour>\d{1,2}):?(?P<zone_minute>\d\d)?)?"
    r"\s*(?:\[.*\]|\(.*\)|(?<=\d )[a-z]+)?\s*",
    re.IGNORECASE,
)
DURATION = re.compile(r"\s*\d+:\d\d(:\d\d([.,]\d+)?)?(\s*[ap]m)?\s*", re.IGNORECASE)


class Clock(NamedTuple):
    """The part of a timestamp after its date."""

    microseconds: int  # since midnight
    offset_s: int | None = None
    zone_name: str | None = None  # a name that gives no offset by itself, such as Europe/Berlin or CST


@lru_cache(maxsize=4096)
def parse_date(text: str, order: str) -> date | None:
    """Return the date in `text`, or None if it is invalid.

    Args:
        text: The `date` group of TIMESTAMP.
        order: One of DATE_ORDERS. A month name or a leading four-digit year overrides it.
    """
    fields = re.findall(rf"\d+|{_MONTH}", text.lower())
    if len(fields) == 1:
        is_year_first = text[4:6] not in ("19", "20")  # these are centuries, and never a month
        fields = [text[:4], text[4:6], text[6:]] if is_year_first else [text[:2], text[2:4], text[4:]]
    if len(fields) != 3:
        return None
    if fields[0].isalpha():
        order = "mdy"
    elif len(fields[0]) == 4:
        order = "ymd"
    elif fields[1].isalpha() and (order != "ymd" or len(fields[2]) == 4):
        order = "dmy"
    year, month, day = (fields[order.index(letter)] for letter in "ymd")
    if month.isalpha():
        month = str(next((index for index, prefix in enumerate(MONTH_PREFIXES, 1) if re.match(prefix, month)), 0))
    if len(year) == 2:
        year = ("20" if year < "70" else "19") + year
    try:
        return date(int(year), int(month), int(day)) if len(year) == 4 else None
    except ValueError:
        return None


def parse_clock(text: str) -> Clock | None:
    """Return the time of day and the zone in `text`, or None if it is invalid. Empty text is midnight."""
    if not (match := CLOCK.fullmatch(text)):
        return None
    hour, minute, second = (int(match[name] or 0) for name in ("hour", "minute", "second"))
    if hour > (12 if match["half"] else 24) or minute > 59 or second > 60:
        return None
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "p")
    microseconds = ((hour * 60 + minute) * 60 + second) * 10**6 + int((match["fraction"] or "").ljust(6, "0")[:6])
    if match["sign"]:  # GMT+1 is one hour ahead of UTC, unlike in POSIX
        offset_s = int(match["zone_hour"]) * 3600 + int(match["zone_minute"] or 0) * 60
        return Clock(microseconds, offset_s if match["sign"] == "+" else -offset_s) if offset_s <= 14 * 3600 else None
    if (zone := match["zone"]) and zone.upper() in ZONE_OFFSETS_H:
        return Clock(microseconds, int(ZONE_OFFSETS_H[zone.upper()] * 3600))
    return Clock(microseconds, None, zone)


def parse_elapsed(text: str) -> Clock | None:
    """Return a time without a date, such as `13:05`, `1:05 PM` or the elapsed time `125:30:00`, or None."""
    if not DURATION.fullmatch(text):
        return None
    hours, _, remainder = text.partition(":")
    days, hour = divmod(int(hours), 24)
    clock = parse_clock(f"{hour}:{remainder}")
    return clock and Clock(clock.microseconds + days * 86_400 * 10**6)
