"""The apostrophe that stops a spreadsheet from running a text in a CSV file as a formula."""

import re

# A spreadsheet may split a file at semicolons although we separate it by commas. It then ignores
# our quotes, so a cell can also begin after a semicolon, a tab or a line break inside a text.
_BREAK = r"[;\t\r\n]"
_SPACE = r"[^\S\t\r\n]"
_NUMBER = rf"[+-][$€£¥]?[\d.,' \xa0\u202f]*+((?<=\d)[eE][+-]?\d+)?[%$€£¥]?({_BREAK}|\Z)"
_FORMULA = rf"""({_SPACE}|")*+(?!{_NUMBER})[=+\-@]"""
# A text that looks guarded already gets a second apostrophe, so that the guard can be undone.
_PLACE = rf"(^(?='*+[\t\r])|(^|(?<={_BREAK}))(?='*+{_FORMULA}))"
_UNGUARDED, _GUARDED = re.compile(_PLACE), re.compile(_PLACE + "'")


def guard(text: str) -> str:
    """Put an apostrophe wherever a formula could begin. Numbers are left alone."""
    return _UNGUARDED.sub("'", text)


def unguard(text: str) -> str:
    """Remove the apostrophes that `guard` adds."""
    return _GUARDED.sub("", text) if "'" in text else text
