"""A workbook's cell with its number format, and the text that a spreadsheet shows for it."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Any

from pet.data.cells import as_text

_TOKEN = re.compile(r'(?i)"[^"]*"|[\\_*].|\[[^\]]*\]|AM/PM|General|y+|m+|d+|h+|s+(?:\.0+)?|.')
_DIGITS = ("0", "#", "?")
# Excel shows these two formats in the reader's own locale, which a workbook does not record.
_LOCAL = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd hh:mm"}
_CALENDAR = {"yy": "%y", "yyyy": "%Y", "mmm": "%b", "mmmm": "%B", "ddd": "%a", "dddd": "%A"}
_SECONDS = {"h": 3600, "m": 60, "s": 1}


@dataclass(frozen=True)
class Formatted:
    """A cell that a spreadsheet shows differently from its value, as `00501` for 501.

    Texts and labels are taken from the value, which `str` gives. An error cell has no value.
    """

    value: Any
    shown: str
    number_format: str = "General"

    def __str__(self) -> str:
        return as_text(self.value)


def _literal(token: str) -> str:
    if token[0] == "[":  # A colour or a locale shows nothing, but `[$€-407]` shows its currency.
        return token[2:-1].partition("-")[0] if token[1:2] == "$" else ""
    return "" if token[0] in "_*" else token.strip('"').removeprefix("\\")


def _number(value: float, tokens: list[str]) -> str:
    pattern = "".join(token for token in tokens if token in (*_DIGITS, ".", ","))
    whole, _, fraction = pattern.partition(".")
    # Fractions, exponents, scaling by thousands and conditions are not rendered.
    unusual = any(re.fullmatch(r"(?i)[/e@]|general|\[[<>=].*", token) for token in tokens)
    if unusual or not pattern or pattern.endswith(","):
        return str(value)
    with localcontext(rounding=ROUND_HALF_UP):
        text = f"{abs(Decimal(str(value))) * 100 ** tokens.count('%'):.{len(fraction)}f}"
    digits, _, decimals = text.partition(".")
    digits = f"{int(digits):,}" if "," in whole else digits.zfill(whole.count("0"))
    decimals = decimals.rstrip("0").ljust(fraction.count("0"), "0")
    places = len(whole.replace(",", ""))
    parts = []
    for token in tokens:
        if token in _DIGITS:
            # Each place takes the digits that the later places leave, as in 000-0000.
            places = max(places - 1, 0)
            taken = max(len(digits) - places, 0)
            parts.append(digits[:taken])
            digits = digits[taken:]
        elif token == ".":
            parts.append(f"{digits}.{decimals}" if decimals else digits)
            digits = ""
        elif token != ",":
            parts.append(_literal(token))
    return "".join(parts).strip()


def _moment(value: date | time | timedelta, tokens: list[str]) -> str:
    if isinstance(value, timedelta):
        moment = datetime.min + abs(value)
    elif isinstance(value, time):
        moment = datetime.combine(date.min, value)
    else:
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    codes = [token.lower() for token in tokens]
    units = [code.lstrip("[")[:1] if re.match(r"\[?[ydhms]", code) else "" for code in codes]
    hour = (moment.hour % 12 or 12) if "am/pm" in codes else moment.hour
    numbers = {"d": moment.day, "h": hour, "m": moment.month, "s": moment.second}
    parts = ["-"] if isinstance(value, timedelta) and value.days < 0 else []
    for at, (code, unit) in enumerate(zip(codes, units, strict=True)):
        before, after = "".join(units[:at]), "".join(units[at + 1 :])
        if code in _CALENDAR or code == "am/pm":
            parts.append(moment.strftime(_CALENDAR.get(code, "%p")))
        elif re.fullmatch(r"\[(h+|m+|s+)\]", code):
            elapsed = int((moment - datetime.min).total_seconds()) // _SECONDS[unit]
            parts.append(str(elapsed).zfill(len(code) - 2))
        elif unit in numbers and code[0] != "[":
            # Beside hours or seconds, `m` means minutes and not the month.
            minutes = unit == "m" and (before.endswith("h") or after.startswith("s"))
            letters, point, zeros = code.partition(".")
            whole = str(moment.minute if minutes else numbers[unit]).zfill(len(letters))
            parts.append(whole + point + f"{moment.microsecond:06}"[: len(zeros)])
        else:
            parts.append(str(moment.year) if unit == "y" else _literal(tokens[at]))
    return "".join(parts)


def formatted(value: float | date | time | timedelta, number_format: str) -> Formatted:
    """Render a number, date, time or duration in one of a workbook's number formats."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(_LOCAL.get(number_format, number_format)):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    if not isinstance(value, int | float):
        shown = _moment(value, sections[0])
    elif value >= 0:
        shown = _number(value, sections[0])
    else:  # The second section, if there is one, is for negative numbers.
        shown = _number(value, sections[1] if sections[1:] else ["-", *sections[0]])
    return Formatted(value, shown, number_format)
