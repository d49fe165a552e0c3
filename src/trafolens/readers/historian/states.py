"""A single value of a plant system, which may be a number, a word or a switch's position."""

from trafolens.records.tags import IS_A_STATE

_STATES = dict.fromkeys(("on", "true", "running", "run", "started", "active", "yes"), 1.0) | dict.fromkeys(
    ("off", "false", "stopped", "stop", "inactive", "no"), 0.0
)


def state_of(value: object) -> float | None:
    """Return 1 for on, 0 for off, and None for anything else. PI's digital states are objects."""
    if isinstance(value, dict) and not value.get("IsSystem"):
        value = value.get("Name")
    return _STATES.get(str(value)[:20].strip().lower()) if isinstance(value, bool | str) else None


def number_of(value: object) -> tuple[float | None, str | None]:
    """Return a value's number and its flaw."""
    if type(value) is float or type(value) is int:
        return float(value), None
    if (state := state_of(value)) is not None:
        return state, IS_A_STATE
    if value is None:
        return None, "It has no value."
    if isinstance(value, dict) and "Name" in value:
        return None, f"The state {str(value['Name'])[:40]!r} is not a number."
    try:
        # Gateways often send a number as text.
        return float(value if isinstance(value, str) else "?"), None
    except ValueError:
        return None, f"{value[:40]!r} is not a number." if isinstance(value, str) else "It is not a number."
