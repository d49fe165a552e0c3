"""The base of everything that crosses the product's boundary as JSON."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, TypeVar

import orjson
from pydantic import BaseModel, BeforeValidator, Field, ValidationError, WithJsonSchema

from trafolens import limits
from trafolens.errors import LimitError, invalid_field

# Names become folders, so they can hold no separator and cannot start with a dot.
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
Name = Annotated[str, Field(pattern=NAME_PATTERN)]
# An array in the library, and in JSON a list with null for NaN.
FloatColumn = Annotated[Any, WithJsonSchema({"type": "array", "items": {"type": ["number", "null"]}})]


class Schema(BaseModel, extra="forbid", allow_inf_nan=False, frozen=True):
    """An immutable record that rejects unknown fields, NaN and infinity."""


@dataclass(frozen=True)
class ModelRef:
    """The model that gave an answer."""

    name: str
    version: str


def _from_iso(given: object) -> object:
    return datetime.fromisoformat(given) if isinstance(given, str) else given


# A time in a request, for which a date stands as its midnight.
Moment = Annotated[datetime, BeforeValidator(_from_iso)]
SchemaT = TypeVar("SchemaT", bound=BaseModel)
_ALWAYS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return vars(value)
    if isinstance(value, datetime):
        return value.isoformat()
    if hasattr(value, "tolist") or hasattr(value, "to_list"):
        return value.tolist() if hasattr(value, "tolist") else value.to_list()
    raise TypeError


def to_json(content: object, option: int = 0) -> bytes:
    """Write plain data, dataclasses, schemas and arrays as JSON. NaN becomes null."""
    return orjson.dumps(content, _plain, option | _ALWAYS)


def looks_like_json(content: bytes) -> bool:
    """Tell JSON from a table, which may also start with a bracket: `[Settings]`."""
    return bool(re.match(rb'(\xef\xbb\xbf)?\s*(\{|\[\s*([-\d{\["\]]|null|true|false|$))', content[:4096]))


def count_of(characters: bytes, text: bytes) -> int:
    """Count some characters. `bytes.count` is ten times slower, and holds the interpreter meanwhile."""
    # Commands that parse only small JSON start faster without it.
    import numpy as np

    codes, size = np.frombuffer(text, np.uint8), limits.MIB // 4
    pieces = (codes[start : start + size] for start in range(0, len(codes), size))
    return sum(int(np.count_nonzero(piece == code)) for piece in pieces for code in characters)


def check_crowding(text: bytes) -> None:
    """Refuse too many tiny values before parsing, which would take many times their size in memory."""
    if count_of(b",", text) > limits.JSON_VALUES or count_of(b"[{", text) > limits.JSON_CONTAINERS:
        raise LimitError(
            f"JSON may hold {limits.JSON_VALUES:,} values in {limits.JSON_CONTAINERS:,} lists and objects. "
            "Split it.",
            "body",
        )


def parse_json(schema: type[SchemaT], document: bytes | Mapping[str, Any], *within: str) -> SchemaT:
    """Validate JSON text or a JSON-like mapping strictly, so that `true` never passes as a number."""
    text = document.removeprefix(b"\xef\xbb\xbf") if isinstance(document, bytes) else to_json(document)
    if len(text) > limits.JSON_CONTAINERS:
        check_crowding(text)
    try:
        return schema.model_validate_json(text, strict=True)
    except ValidationError as error:
        raise invalid_field(error.errors(include_url=False, include_input=False)[0], *within) from None
