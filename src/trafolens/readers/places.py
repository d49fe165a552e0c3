"""Compartments and fluids, as laboratories name them."""

import re

from trafolens.records.gases import Compartment, Fluid
from trafolens.records.vocabulary import plain, plain_words

_MAIN_TANK, _TAP_CHANGER, _BREAKER, _PHASES, _JOINING = map(
    plain_words, ("main_tank", "tap_changer", "breaker", "phases", "joining")
)
_MINERAL, _NATURAL, _SYNTHETIC, _SILICONE = map(
    plain_words, ("mineral", "natural_ester", "synthetic_ester", "silicone")
)

_ELSEWHERE = plain_words("bushing") | plain_words("gas_relay")


def _words(text: str | None) -> list[str]:
    words = re.findall(r"[^\W\d_]+|\d+", plain((text or "")[:200]))
    return [] if "".join(words) in ("na", "none", "null") else words


def is_phase(text: str | None) -> bool:
    """Tell a phase's name from a count of phases, such as 3 or ABC."""
    words = _words(text)
    name = "".join(word for word in words if word not in ("phase", "fase", "ph", "相"))
    return name in _PHASES or " ".join(words) in _PHASES


def compartment_named(
    apparatus: str | None, tank: str | None, sheet: str | None = None
) -> tuple[Compartment, str]:
    """Return the kind of compartment, and a label that tells it from the unit's others.

    One that we do not know is never taken for a main tank. Where a row says nothing, its sheet's name may
    show it to be a tap changer's or a breaker's.
    """
    words = list(dict.fromkeys(_words(apparatus) + _words(tank)))
    words = words or [word for word in _words(sheet) if word.removesuffix("s") in _TAP_CHANGER | _BREAKER][:1]
    telling = [word for word in words if word not in _MAIN_TANK and word not in _JOINING]
    label = " ".join(telling) or "main"
    singulars = {*words, *(word.removesuffix("s") for word in words)}
    if _TAP_CHANGER & singulars:
        return "tap_changer", label
    if _BREAKER & singulars:
        return "breaker", label
    only_numbered = all(
        word.isdigit() or is_phase(word) or (len(word) == 1 and word.isascii()) for word in telling
    )
    return "main_tank" if only_numbered else "other", label


def is_outside_the_tank(text: str) -> bool:
    """Tell the name of a tap changer, a bushing or a gas relay."""
    return compartment_named(text, None)[0] == "tap_changer" or not _ELSEWHERE.isdisjoint(_words(text))


def fluid_named(text: str | None) -> Fluid | None:
    """Return the kind of fluid, or None for an empty cell. An unknown word is never mineral oil."""
    if not (words := set(_words(text))):
        return None
    if words & _SILICONE:
        return "silicone"
    if words & _NATURAL and not words & _MINERAL.intersection(("mineral", "minerale")):
        return "natural_ester"
    if "midel" in words or (words & _SYNTHETIC and len(words) > 1 and "hydrocarbon" not in words):
        return "synthetic_ester"
    return (
        "mineral"
        if all(word in _MINERAL or word in _JOINING or word.isdigit() for word in words)
        else "other"
    )
