"""Reading and writing long JSON in pieces.

A parser holds the interpreter until it is done. On tens of megabytes that takes a second, in which no other
request is answered.
"""

import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache, reduce
from operator import iadd
from types import GeneratorType
from typing import Annotated, Any

import numpy as np
import orjson
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from trafolens.errors import InputError, invalid_field
from trafolens.schema import SchemaT, check_crowding, parse_json, to_json

_PIECE_BYTES = 250_000
_PIECE_NUMBERS, _PIECE_RECORDS = 50_000, 500
# No request nests deeper, and each level would be searched again.
_DEEPEST = 10
_QUOTE, _COMMA = b'",'
_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], dtype=np.int8)
_IS_MARK = bytes(byte in b'[]{}",' for byte in range(256))
_STRICT = ConfigDict(strict=True, allow_inf_nan=False, cache_strings=False)

Joins = Mapping[type[BaseModel], Callable[[Iterator[list[Any]]], Any]]


@dataclass
class _Span:
    """A list or an object, by the places of its brackets and of some commas between its items."""

    start: int
    cuts: list[int] = field(default_factory=list)
    end: int = 0

    def pieces(self, text: bytes) -> Iterator[bytes]:
        """Give a list's items as several shorter lists."""
        for before, after in zip([self.start, *self.cuts], [*self.cuts, self.end], strict=True):
            items = text[before + 1 : after]
            # Nothing beside a comma is a fault of syntax, and must not pass as an empty list.
            yield b"[%b]" % items if not self.cuts or (items and not items.isspace()) else b"[,]"


def _marks(text: bytes) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Give the places and the bytes of the brackets and commas that lie in no string, piece by piece."""
    quotes, is_escaped = 0, False
    for start in range(0, len(text), _PIECE_BYTES):
        piece = text[start : start + _PIECE_BYTES]
        if is_escaped or b"\\" in piece:
            piece = (b"_" + piece[1:] if is_escaped else piece).replace(b"\\\\", b"__").replace(b'\\"', b"__")
            is_escaped = piece.endswith(b"\\")
        # Amid a long column, one comma is all that is needed.
        looked_at = piece if any(bracket in piece for bracket in b"[]{}") else piece[:1000]
        places = np.flatnonzero(np.frombuffer(looked_at.translate(_IS_MARK), np.bool_))
        codes = np.frombuffer(piece, np.uint8)
        is_quote = codes[places] == _QUOTE
        places = places[~is_quote & (np.logical_xor.accumulate(is_quote) == quotes % 2)]
        quotes += int(np.count_nonzero(codes == _QUOTE))
        yield start + places, codes[places]


def _long_lists(text: bytes) -> list[_Span]:
    """Find the long lists that lie in no other. Where the brackets do not match, find none."""
    unclosed: list[_Span] = []
    found: list[_Span] = []
    for places, codes in _marks(text):
        steps = _STEPS[codes]
        depths = len(unclosed) + steps.cumsum()
        if len(depths) and not 0 <= depths.min() <= depths.max() <= _DEEPEST:
            return []
        # At the least depth so far, a mark belongs to something that was opened in an earlier piece.
        least = np.minimum.accumulate(np.append(len(unclosed), depths))
        commas = (codes == _COMMA) & (depths == least[1:]) & (depths > 0)
        for depth, first in zip(*np.unique(depths[commas], return_index=True), strict=True):
            unclosed[depth - 1].cuts.append(int(places[commas][first]))
        for end in places[depths < least[:-1]].tolist():
            span = unclosed.pop()
            span.end = end
            if end - span.start > _PIECE_BYTES and text[span.start] == ord("[") and text[end] == ord("]"):
                found = [*(earlier for earlier in found if earlier.start < span.start), span]
        stays_open = (steps > 0) & (depths == np.minimum.accumulate(depths[::-1])[::-1])
        unclosed += map(_Span, places[stays_open].tolist())
    return [] if unclosed else found


def _replaced(text: bytes, spans: Sequence[_Span], stand_ins: Iterable[bytes]) -> bytes:
    kept, done = [], 0
    for span, stand_in in zip(spans, stand_ins, strict=True):
        kept += [text[done : span.start], stand_in]
        done = span.end + 1
    return b"".join([*kept, text[done:]])


def _outline(text: bytes, spans: Sequence[_Span]) -> tuple[dict[str, Any], list[tuple[list[str], _Span]]]:
    """Parse all but the long lists, under the key "". Return that, and the keys that lead to each list."""
    by_token = {secrets.token_hex(16): span for span in spans}
    outline = {"": orjson.loads(_replaced(text, spans, map(orjson.dumps, by_token)))}

    def search(value: Any, keys: list[str]) -> Iterator[tuple[list[str], _Span]]:
        if isinstance(value, dict):
            for key, inner in value.items():
                yield from search(inner, [*keys, key])
        elif isinstance(value, str) and value in by_token:
            yield keys, by_token[value]

    paths = list(search(outline, []))
    if len(paths) < len(spans):
        raise orjson.JSONDecodeError("A long list has no place", "", 0)
    return outline, paths


def loads(text: bytes) -> Any:
    """Do what `orjson.loads` does. A text with a fault is parsed at once, which tells the fault's place."""
    try:
        return _loaded(text)
    except orjson.JSONDecodeError:
        return orjson.loads(text)


def _loaded(text: bytes) -> Any:
    if len(text) < 2 * _PIECE_BYTES or not (spans := _long_lists(text)):
        return orjson.loads(text)
    outline, paths = _outline(text, spans)
    for (*keys, last), span in paths:
        owner = outline
        for key in keys:
            owner = owner[key]
        owner[last] = items = []
        for piece in span.pieces(text):
            if len(piece) < 2 * _PIECE_BYTES:
                items += orjson.loads(piece)
            else:
                # It ends in a long item, whose own lists come to light once this one's brackets are gone.
                items += [_loaded(item) for item in _items(piece)]
    return outline[""]


def _items(piece: bytes) -> Iterator[bytes]:
    """Give the text of each item of a list."""
    depth, before = 0, 0
    for places, codes in _marks(piece):
        depths = depth + _STEPS[codes].cumsum()
        for comma in places[(codes == _COMMA) & (depths == 1)].tolist():
            yield piece[before + 1 : comma]
            before = comma
        depth = int(depths[-1]) if len(depths) else depth
    yield piece[before + 1 : -1]


def parse_long_json(schema: type[SchemaT], text: bytes, joins: Joins | None = None) -> SchemaT:
    """Do what `parse_json` does.

    Args:
        joins: For some schemas, what makes a field's value of a long list's validated pieces.
    """
    if len(text) < 8 * _PIECE_BYTES:
        return parse_json(schema, text)
    text = text.removeprefix(b"\xef\xbb\xbf")
    check_crowding(text)
    try:
        spans = [span for span in _long_lists(text) if span.cuts]
        paths = _outline(text, spans)[1] if spans else []
        parsed = parse_json(schema, _replaced(text, spans, (next(span.pieces(text)) for span in spans)))
        for keys, span in paths:
            parsed = _with_list(parsed, keys[1:], span.pieces(text), joins or {})
        return parsed
    except orjson.JSONDecodeError:
        pass
    except InputError as error:
        if error.field != "body":
            raise
    # The place of a fault of syntax must be that in the whole text, and some lists cannot be cut.
    return parse_json(schema, text)


def _with_list(
    owner: SchemaT, keys: Sequence[str], pieces: Iterator[bytes], joins: Joins, within: Sequence[str] = ()
) -> SchemaT:
    if not isinstance(owner, BaseModel) or not keys:
        raise InputError("This list is no field.", "body")
    declared, path = type(owner).model_fields, [*within, keys[0]]
    aliases = {
        key: name for name in declared for key in getattr(declared[name].validation_alias, "choices", ())
    }
    name = aliases.get(keys[0], keys[0])
    if keys[1:]:
        return owner.model_copy(
            update={name: _with_list(getattr(owner, name), keys[1:], pieces, joins, path)}
        )
    checks = owner.__pydantic_decorators__
    if checks.model_validators or any(name in one.info.fields for one in checks.field_validators.values()):
        raise InputError("Its validator must see the whole list.", "body")
    join: Callable[[Iterator[list[Any]]], Any]
    join = joins.get(type(owner), lambda lists: reduce(iadd, lists, []))
    return owner.model_copy(update={name: join(_validated(_adapter(type(owner), name), pieces, path))})


@cache
def _adapter(schema: type[BaseModel], name: str) -> TypeAdapter[list[Any]]:
    declared = schema.model_fields[name]
    return TypeAdapter(Annotated[declared.annotation, None, *declared.metadata], config=_STRICT)  # type: ignore[arg-type]


def _validated(
    adapter: TypeAdapter[list[Any]], pieces: Iterator[bytes], path: list[str]
) -> Iterator[list[Any]]:
    core: Mapping[str, Any] = adapter.core_schema
    while "schema" in core:
        core = core["schema"]
    count = 0
    for piece in pieces:
        try:
            items = adapter.validate_json(piece, strict=True)
        except ValidationError as error:
            first = error.errors(include_url=False, include_input=False)[0]
            if first["type"] == "json_invalid":
                raise invalid_field(first) from None
            place = [count + int(index) for index in first["loc"][:1]]
            raise invalid_field({**first, "loc": [*place, *first["loc"][1:]]}, *path) from None
        if (count := count + len(items)) > core.get("max_length", count):
            raise InputError(f"It may have {core['max_length']:,} items. Split it.", ".".join(path))
        yield items


def _members(value: Any) -> Mapping[str, Any] | None:
    if isinstance(value, BaseModel):
        return vars(value)
    if is_dataclass(value):
        return {one.name: getattr(value, one.name) for one in fields(value)}
    return value if isinstance(value, dict) else None


def _piece_length(value: Any) -> int:
    """Return in how many items at a time a list or column is written, or 0 if it is not long."""
    shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", ())
    if not shape or shape[0] <= _PIECE_RECORDS:
        return 0
    length = _PIECE_RECORDS if isinstance(value, list) and _members(value[0]) else _PIECE_NUMBERS
    return length if len(value) > length else 0


def emptying(items: list[Any]) -> Any:
    """Hand a list to `json_pieces` and empty it on the way, as freeing it at once would stall others too."""
    while items:
        yield items[:_PIECE_RECORDS]
        del items[:_PIECE_RECORDS]


def is_long(content: object) -> bool:
    """Tell whether a result holds a list or a column that is written in pieces."""
    if (members := _members(content)) is not None:
        return any(map(is_long, members.values()))
    return isinstance(content, GeneratorType) or bool(_piece_length(content))


def json_pieces(content: Any, option: int = 0) -> Iterator[bytes]:
    """Give what `to_json` does, in pieces. A generator of lists stands for one list of all their items."""
    if not is_long(content):
        yield to_json(content, option)
    elif (members := _members(content)) is not None:
        for number, (name, value) in enumerate(members.items()):
            yield b"%b%b:" % (b"," if number else b"{", to_json(name))
            yield from json_pieces(value, option)
        yield b"}"
    else:
        length, before = _piece_length(content), b"["
        parts = (content[at : at + length] for at in range(0, len(content), length)) if length else content
        for part in filter(len, parts):
            yield before + to_json(part, option)[1:-1]
            before = b","
        yield b"]" if before == b"," else b"[]"
