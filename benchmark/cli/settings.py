"""KEY=VALUE arguments, validated against a pydantic model."""

import re
from collections.abc import Iterable

from pydantic import BaseModel, ValidationError

from benchmark.core.exceptions import InputError, require_one_of
from benchmark.core.settings import describe_validation_error


def split_words(words: Iterable[str]) -> tuple[list[str], dict[str, str]]:
    """Return the words without `=`, and the others as a mapping from key to text."""
    parts = [word.partition("=") for word in words]
    return [key for key, sign, _ in parts if not sign], {key: value for key, sign, value in parts if sign}


def validate_settings[Schema: BaseModel](schema: type[Schema], texts: dict[str, str]) -> Schema:
    for key in texts:
        require_one_of("a key", key, *schema.model_fields)
    try:
        return schema.model_validate({key: _strip_quotes(text) for key, text in texts.items() if text != "null"})
    except ValidationError as error:
        raise InputError(describe_validation_error(error)) from error


def describe_keys(schema: type[BaseModel]) -> str:
    """Return one line of help for each field, with its default."""
    lines = []
    for name, field in schema.model_fields.items():
        default = "" if field.is_required() or field.default is None else f" (default: {str(field.default).lower()})"
        lines.append(f"  {name:22} {field.description}{default}")
    return "\n".join(lines)


def _strip_quotes(text: str) -> str:
    return match[2] if (match := re.fullmatch(r"(['\"])(.*)\1", text, re.DOTALL)) else text
