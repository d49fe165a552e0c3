"""The values of one stream of PI Web API."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from trafolens.readers.historian.states import number_of
from trafolens.records.tags import IS_A_STATE, TagValue

_UNIT_KEYS = ("UnitsAbbreviation", "DefaultUnitsNameAbbreviation", "EngineeringUnits")


def unit_of(item: Mapping[str, Any]) -> str | None:
    """Return the unit that a point, an attribute, a stream or a value states."""
    return next((str(item[key])[:40] for key in _UNIT_KEYS if item.get(key)), None)


def recorded_values(address: str, page: Mapping[str, Any], unit: str | None) -> list[TagValue]:
    """Read the answer of `streams/{webId}/recorded`, whose times are ISO 8601 in UTC."""
    values, unit = [], unit_of(page) or unit
    for item in page.get("Items") or []:
        number, flaw = number_of(item.get("Value"))
        if flaw in (None, IS_A_STATE) and (item.get("Good") is False or item.get("Errors")):
            flaw = "Its quality is not good."
        elif item.get("Questionable"):
            flaw = "Its quality is questionable."
        at_ms = round(datetime.fromisoformat(item["Timestamp"]).timestamp() * 1e3)
        values.append(TagValue(address, at_ms, number, unit_of(item) or unit, flaw))
    return values
