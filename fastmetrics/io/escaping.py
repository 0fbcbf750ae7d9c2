"""Users' text on its way to a terminal, a plot or a spreadsheet, where it must stay text."""

import re

NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")


def printable(text: str) -> str:
    """Control characters, which can redraw a terminal, as their escapes."""
    return "".join(letter if letter.isprintable() else letter.encode("unicode_escape").decode() for letter in text)


def spreadsheet_text(text: str) -> str:
    """A leading apostrophe on whatever a spreadsheet would run as a formula."""
    is_formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula and not NUMBER.fullmatch(text) else text
