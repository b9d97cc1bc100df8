"""Escaping of users' text for other programs."""


def escape_spreadsheet_text(text: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `text` as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
