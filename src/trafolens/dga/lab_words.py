"""What laboratories call their columns, units, compartments and fluids."""

import re
import unicodedata

from trafolens.dga.sample import Compartment, Fluid

_GAS_NAMES = {
    "h2": ["hydrogen", "wasserstoff", "hydrogène", "hidrógeno"],
    "ch4": ["methane", "methan", "metano"],
    "c2h6": ["ethane", "ethan", "etano"],
    "c2h4": ["ethylene", "ethene", "ethylen", "ethen", "etileno"],
    "c2h2": ["acetylene", "acethylene", "ethyne", "acetylen", "ethin", "acetileno"],
    "co": ["carbon monoxide", "kohlenmonoxid", "monoxyde de carbone", "monóxido de carbono"],
    "co2": ["carbon dioxide", "kohlendioxid", "dioxyde de carbone", "dióxido de carbono"],
    "o2": ["oxygen", "sauerstoff", "oxygène", "oxígeno"],
    "n2": ["nitrogen", "stickstoff", "azote", "nitrógeno"],
}
_UNIT_ENDINGS = ["", "ppm", "ppmv", "in ppm", "ppm v/v", "µl/l", "ul/l", "ppb", "ml/l", "vol"]

GAS_COLUMNS = {
    gas: [
        f"{heading} {unit}"
        for heading in (
            gas,
            *names,
            *(f"{name} {gas}" for name in names),
            *(f"{gas} {name}" for name in names),
        )
        for unit in _UNIT_ENDINGS
    ]
    for gas, names in _GAS_NAMES.items()
}


def _numbered(*things: str) -> list[str]:
    endings = ("id", "number", "num", "no", "nr", "name", "tag", "")
    return [f"{thing} {ending}" for thing in things for ending in endings]


# A table may have several of each, and the earliest here wins.
DESCRIPTIVE_COLUMNS = {
    "id": [
        *_numbered("equip", "equipment", "asset", "transformer", "trafo", "xfmr", "serial"),
        *("designation", "tag", *_numbered("unit"), "name", "id"),
    ],
    "sample": [*_numbered("sample", "case", "lab ref", "lab", "report"), "no", "nr"],
    "site": [*_numbered("substation", "substn", "station", "site"), "location"],
    "date": [
        *("sample date", "sampling date", "date sampled", "date of sample", "date of sampling", "sampled at"),
        *("sampled on", "sampled", "collection date", "date collected", "probenahmedatum", "date time"),
        *("timestamp", "date", "datum", "fecha", "test date", "analysis date"),
    ],
    "time": ["sample time", "time"],
    "apparatus": ["apprtype", "apparatus type", "apparatus", "equipment type", "equip type", "asset type"],
    "compartment": ["compartment", "tank", "sample point", "sampling point"],
    "fluid": ["fluid", "fluid type", "oil type", "liquid", "liquid type", "insulating fluid"],
    "age_years": ["age years", "age", "age yrs", "transformer age"],
    "year_built": [
        "year mfg",
        "mfg year",
        "year of manufacture",
        "year manufactured",
        "year built",
        "baujahr",
    ],
    "exclude": ["exclude", "excluded"],
    "degassed": ["degassed", "oil treated"],
}

PPM_PER_PERCENT = 1e4
_PPM_PER_UNIT = {
    r"%|percent": PPM_PER_PERCENT,
    r"ppb": 1e-3,
    r"(?<![a-z])ml ?/ ?l": 1e3,
    r"ppm|[uμ]l ?/ ?l": 1.0,
}

_TAP_CHANGER = {"ltc", "oltc", "div", "diverter", "sel", "selector", "tap", "tapchanger", "stufenschalter"}
_BREAKER = {"ocb", "cb", "gcb", "breaker", "recloser"}
_MAIN_TANK = {
    *("xfmr", "xfrm", "trn", "trf", "tr", "tx", "trafo", "transformer", "autotransformer", "auto", "gsu"),
    *("power", "distribution", "main", "maintank", "tank", "body", "kessel", "hauptkessel"),
    *("oil", "top", "middle", "bottom", "drain", "valve", "phase"),
}
_MINERAL = {
    "mineral",
    "min",
    "mo",
    "oil",
    "transformer",
    "insulating",
    "naphthenic",
    "paraffinic",
    "mineralol",
}
_MINERAL |= {"inhibited", "uninhibited", "nytro", "diala", "type", "i", "ii"}


def _words(text: str | None) -> list[str]:
    letters = unicodedata.normalize("NFKD", (text or "")[:200]).casefold()
    words = re.findall(r"[^\W\d_]+|\d+", "".join(one for one in letters if not unicodedata.combining(one)))
    return [] if "".join(words) in ("na", "none", "null") else words


def ppm_per_unit(text: str) -> float | None:
    """Return the factor to ppm of the unit that a heading or a cell names, if it names one."""
    plain = unicodedata.normalize("NFKD", text).casefold()
    return next((factor for pattern, factor in _PPM_PER_UNIT.items() if re.search(pattern, plain)), None)


def compartment_named(
    apparatus: str | None, tank: str | None, sheet: str | None = None
) -> tuple[Compartment, str]:
    """Return the kind of compartment, and a label that tells it from the unit's others.

    One that we do not know is never taken for a main tank. Where a row says nothing, its sheet's name may
    show it to be a tap changer's or a breaker's.
    """
    words = list(dict.fromkeys(_words(apparatus) + _words(tank)))
    words = words or [word for word in _words(sheet) if word.removesuffix("s") in _TAP_CHANGER | _BREAKER][:1]
    telling = [word for word in words if word not in _MAIN_TANK]
    label = " ".join(telling) or "main"
    singulars = [word.removesuffix("s") for word in words]
    if _TAP_CHANGER.intersection(singulars):
        return "tap_changer", label
    if _BREAKER.intersection(singulars):
        return "breaker", label
    only_numbered = all(word.isdigit() or (len(word) == 1 and word.isascii()) for word in telling)
    return "main_tank" if only_numbered else "other", label


def fluid_named(text: str | None) -> Fluid:
    """Return the kind of fluid. An empty cell means mineral oil; words that we do not know never do."""
    words = _words(text)
    if {"silicone", "silicon", "sil", "silikon"}.intersection(words):
        return "silicone"
    if {"fr", "natural", "vegetable", "envirotemp", "biotemp", "en"}.intersection(words):
        return "natural_ester"
    if "midel" in words or {"synthetic", "ester"}.issubset(words):
        return "synthetic_ester"
    return "mineral" if all(word in _MINERAL or word.isdigit() for word in words) else "other"
