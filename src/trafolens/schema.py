"""The base of everything that crosses the product's boundary as JSON."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import orjson
from pydantic import BaseModel, Field, ValidationError

from trafolens import limits
from trafolens.errors import LimitError, invalid_field

# Names become folders, so they can hold no separator and cannot start with a dot.
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
Name = Annotated[str, Field(pattern=NAME_PATTERN)]


class Schema(BaseModel, extra="forbid", allow_inf_nan=False, frozen=True):
    """An immutable record that rejects unknown fields, NaN and infinity."""


class ModelRef(Schema):
    """The model that gave an answer."""

    name: str
    version: str


SchemaT = TypeVar("SchemaT", bound=BaseModel)


def _check_crowding(text: bytes) -> None:
    """Refuse too many tiny values before parsing, which would take many times their size in memory."""
    if text.count(b",") > limits.JSON_VALUES or text.count(b"[") + text.count(b"{") > limits.JSON_CONTAINERS:
        raise LimitError(
            f"JSON may hold {limits.JSON_VALUES:,} values in {limits.JSON_CONTAINERS:,} lists and objects. "
            "Split it.",
            "body",
        )


def parse_json(schema: type[SchemaT], document: bytes | Mapping[str, Any], *within: str) -> SchemaT:
    """Validate JSON text or a JSON-like mapping strictly, so that `true` never passes as a number."""
    text = document.removeprefix(b"\xef\xbb\xbf") if isinstance(document, bytes) else orjson.dumps(document)
    if len(text) > limits.BULK_JSON_BYTES:
        _check_crowding(text)
    try:
        return schema.model_validate_json(text, strict=True)
    except ValidationError as error:
        raise invalid_field(error.errors(include_url=False, include_input=False)[0], *within) from None
