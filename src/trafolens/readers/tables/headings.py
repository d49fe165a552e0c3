"""What one heading means: a field, perhaps with a unit of measure, a phase and words that we do not know."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import pairwise

from trafolens.records.quantities import GASES, POWERS, QUANTITIES, SIGNALS
from trafolens.records.vocabulary import HEADINGS, UNIT_SPELLINGS, WORDS, plain, plain_words

# A column that we know, and that this reader has no use for.
OTHER = "other"
UNKNOWN_GAP = "an ASTM method of unknown gap"
LOADS = ("load_pu", "load_mva", "load_mw", "load_mvar")

UTC_OFFSET = re.compile(r"(?i)(?<![a-z])(?:utc|gmt)(?: ?([-+−]) ?([01]?\d)(?::?([0-5]\d))?)?(?![a-z\d])")

_MULTIPLE = "a multiple of its unit"
_LONGEST_HEADING = 200
_LONGEST_PHRASE = 7
_MOST_WORDS = 24
_LONGEST_UNIT = 10
_LEAST_LETTERS_FOR_A_SLIP = 7
_BRACKETS = re.compile(r"[(\[{]([^)\]}]*)[)\]}]?")
# Each Chinese character is a word, since no space marks where one ends.
_WORD = re.compile(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+|%")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ELISION = re.compile(r"\b(l|d|dell)['’]")
_SEPARATED = re.compile(r"[:|.\\]")
_RATE = re.compile(rf"(/|\b(per|por|pro|par) ) ?({'|'.join(sorted(plain_words('per')))})(?![\w/])")
# A factor that may multiply or divide, as in “x1000 ppm”. 10^-6 is ppm itself.
_SCALED = re.compile(r"((?<![a-z\d])[x×*] ?10|(?<!\d)10(?=\^))(?! ?\^? ?[-−]6)|\b(0[.,]0*1|1/10+) ?°|‰")
# A laboratory works these out from the furans and from the oil's water.
_NOT_MEASURED = {"dp": r"calc|estim|\best\b|berechn|расч", "water_ppm": "paper|papel|papier|cellulos"}
# Russian tables often spell a formula in the Cyrillic letters that look the same.
_CYRILLIC_FORMULA = re.compile(r"(?=.*\d|со$)[снo\dо]+")
_AS_LATIN = str.maketrans("сно", "cho")
_JOINING = plain_words("joining")
_NUMBERED = ("id", "serial", "unit", "sample", "site")


def _words(text: str) -> list[str]:
    words = _WORD.findall(_ELISION.sub(" ", plain(_CAMEL.sub(" ", text))))
    words = [word.translate(_AS_LATIN) if _CYRILLIC_FORMULA.fullmatch(word) else word for word in words]
    return [word for word in words if word not in _JOINING] or words


def key_of(text: str) -> str:
    """Reduce a text to its letters and digits: `H₂` gives `h2`."""
    return "".join(_words(text[:_LONGEST_HEADING]))


def _keys(kind: str) -> list[str]:
    return [*map(key_of, WORDS[kind])]


_UNITS = {key_of(spelling): unit for unit, spellings in UNIT_SPELLINGS.items() for spelling in spellings}
_FILLER, _DERIVED, _PHASES = (frozenset(_keys(kind)) for kind in ("filler", "derived", "phases"))
_PLACES = frozenset(_keys("tap_changer"))
_SETTINGS = frozenset(_keys("settings"))
_NUMBERING = _keys("numbering")
_LOAD_OF_UNIT = {unit: name for name in LOADS for unit in (SIGNALS | POWERS)[name].units}
_TEMPERATURE_UNITS = SIGNALS["top_oil_c"].units
_LOSSES_AT = {"25": "power_factor_25c_percent", "90": "tan_delta_90c_pu", "100": "power_factor_100c_percent"}
_BESIDE_LOSSES = f"(?:{'|'.join([*_keys('of_losses'), '%', 'pct', 'percent', 'pu'])}){{0,6}}"
_LOSSES = re.compile(
    f"{_BESIDE_LOSSES}(?:{'|'.join(_keys('losses'))}){_BESIDE_LOSSES}"
    f"({'|'.join(_LOSSES_AT)})(?:c|с|oc|degc)?{_BESIDE_LOSSES}"
)


def unit_named(text: str) -> str | None:
    """Return the unit of measure that a text spells, if that is all it does."""
    return _UNITS.get(key_of(text))


def unit_in_brackets(heading: str) -> str | None:
    """Return the unit or the factor that a heading such as `Value (°F)` states."""
    stated = _BRACKETS.findall(heading[:_LONGEST_HEADING])
    return next((text for text in stated if unit_named(text) or _SCALED.search(plain(text))), None)


def units_of(field: str) -> Collection[str]:
    """Return the units that a field may come in; none for one that is no quantity."""
    if field == "load":
        return _LOAD_OF_UNIT
    return (
        _TEMPERATURE_UNITS
        if field == "temperature"
        else QUANTITIES[field].units
        if field in QUANTITIES
        else ()
    )


@dataclass(frozen=True)
class Meaning:
    """What a heading says.

    Attributes:
        unit: As stated; it may be one that the field cannot have.
        part: The phase or the compartment.
        prefix: Words that we do not know, such as a tag's path. `set_apart` if punctuation follows them.
        rank: Among several headings for one field, the lowest wins.
    """

    field: str
    unit: str | None = None
    part: str = ""
    prefix: str = ""
    set_apart: bool = False
    rank: tuple[int, int] = (0, 0)

    def settled(self) -> "Meaning":
        """Tell a load's quantity from its unit."""
        if self.field in ("load", *LOADS) and self.unit in _LOAD_OF_UNIT:
            return replace(self, field=_LOAD_OF_UNIT[self.unit])
        return self


def _slips(key: str) -> set[str]:
    """Two words are one slip apart if these sets meet."""
    return {key, *(key[:place] + key[place + 1 :] for place in range(len(key)))}


class Vocabulary:
    """The headings of the fields that one reader wants.

    Args:
        further: Headings of fields that the catalogue does not have, or that hold for this reader alone.
    """

    def __init__(self, fields: Iterable[str], further: Mapping[str, Sequence[str]] | None = None) -> None:
        self.fields = list(dict.fromkeys([*fields, *(further or {})]))
        self._known: dict[str, Meaning] = {}
        for field in self.fields:
            headings = [*HEADINGS.get(field, []), *(further or {}).get(field, [])]
            # A bare “id” is more often a row's number than any other name of the equipment is.
            for rank, heading in enumerate(headings if field in headings else [*headings, field]):
                self._known.setdefault(key_of(heading), Meaning(field, rank=(rank, 0)))
            if field in QUANTITIES:
                own_unit = QUANTITIES[field].unit if field not in GASES else None
                self._known[key_of(field)] = Meaning(field, own_unit or None, rank=(-1, 0))
        for heading in (heading for field, own in HEADINGS.items() for heading in (field, *own)):
            self._known.setdefault(key_of(heading), Meaning(OTHER))
        self.meaning = lru_cache(maxsize=8192)(self._meaning)
        self._near = cache(self._index_slips)

    def joins(self, found: Set[str], best: Set[str]) -> bool:
        """Tell from its fields whether a sheet holds more of the same data as the best sheet."""
        return 2 * len(found & best) > len(best)

    def _meaning(self, heading: str) -> Meaning | None:
        """Return what a heading means, or None if we cannot tell."""
        heading = heading[:_LONGEST_HEADING]
        if not any(map(str.isalpha, heading)) and heading != "№":
            return None
        heading = unicodedata.normalize("NFKC", heading)
        text, outside = plain(heading), _words(_BRACKETS.sub(" ", heading))
        inside = _words(" ".join(_BRACKETS.findall(heading)))
        if len(outside) + len(inside) > _MOST_WORDS:
            return None
        if losses := self._oil_losses("".join(_words(heading))):
            return replace(losses, unit=_MULTIPLE) if _SCALED.search(text) else losses
        if zoned := self._zoned_time(heading):
            return zoned
        found = self._label("".join(outside)) or self._quantity(
            outside, inside, bool(_SEPARATED.search(text))
        )
        if found is None or not units_of(found.field):
            return found
        if (
            found.field == "water_ppm"
            and found.unit == "% RS"
            and "relative_saturation_percent" in self.fields
        ):
            found = replace(found, field="relative_saturation_percent")
        if _RATE.search(text) or (found.field == "water_ppm" and found.unit in ("%", "% RS")):
            return Meaning(OTHER)
        if found.field in _NOT_MEASURED and re.search(_NOT_MEASURED[found.field], text):
            return Meaning(OTHER)
        if _is_a_setting(found, inside, outside):
            return Meaning(OTHER)
        if _SCALED.search(text):
            found = replace(found, unit=_MULTIPLE)
        return _by_method(found, "".join([*outside, *inside])).settled()

    def _oil_losses(self, key: str) -> Meaning | None:
        """Tell an oil's power factor by its test temperature, without which it has no scale."""
        if not (found := _LOSSES.fullmatch(key)) or (field := _LOSSES_AT[found[1]]) not in self.fields:
            return None
        return Meaning(field, "%" if re.search("%|pct|percent", key) else "pu" if "pu" in key else None)

    def _zoned_time(self, heading: str) -> Meaning | None:
        """Know a heading such as `Date Time, GMT-05:00`. It goes before a time that names no offset."""
        rest, offsets = UTC_OFFSET.subn(" ", heading)
        found = self._label(key_of(rest) or "time") if offsets else None
        return replace(found, rank=(found.rank[0], -1)) if found and found.field in ("date", "time") else None

    def _label(self, key: str) -> Meaning | None:
        """Know a heading that is no quantity's, such as `Asset No.`"""
        if (found := self._known.get(key)) and not units_of(found.field):
            return found
        for rank, word in enumerate(_NUMBERING if found is None else (), -len(_NUMBERING)):
            for stem in (key.removesuffix(word), key.removeprefix(word)):
                if (numbered := self._known.get(stem)) and numbered.field in _NUMBERED:
                    return replace(numbered, rank=(numbered.rank[0], rank))
        return None

    def _quantity(self, outside: list[str], inside: list[str], set_apart: bool) -> Meaning | None:
        named, rest = self._phrases(outside)
        if not named and rest:
            named, rest = self._with_a_slip(rest)
        if not named:
            return self._by_brackets(inside, rest)
        fields = {meaning.field for meaning in named}
        # “Temperature, hot spot” and “Breakdown voltage D877” name one thing twice, once loosely.
        has_a_place = any("°C" in units_of(field) for field in fields - {"temperature"})
        fields -= {"temperature"} if has_a_place else set()
        fields -= {"breakdown_kv"} if any(field.startswith("astm") for field in fields) else set()
        found = next(meaning for meaning in named if meaning.field in fields)
        remarks = self._phrases(inside, after_a_name=True)[1]
        if len(fields) > 1 or found.field == OTHER or _DERIVED.intersection(rest):
            return Meaning(OTHER)
        if _DERIVED.intersection(remarks):
            # “H2 (limit 100)” may well hold the hydrogen, so it is asked about where that is missing.
            return None if found.field in GASES and any(map(str.isdigit, remarks)) else Meaning(OTHER)
        if not units_of(found.field):
            return found if not rest else None
        fitting = units_of(found.field)
        units = [_UNITS[word] for word in remarks + rest if word in _UNITS]
        fits = [unit for unit in units if unit in fitting]
        others = [word for word in rest + remarks if _UNITS.get(word) not in fitting]
        # The A of “Load (A)” is amperes, and that of “H2 (A)” a phase.
        is_load = found.field in ("load", *LOADS)
        parts = [w for w in others if (w in _PHASES and not (is_load and w in _UNITS)) or w in _PLACES]
        unfit = [_UNITS[word] for word in others if word in _UNITS and word not in parts]
        unknown = [w for w in rest if w not in parts and w not in _UNITS and w not in _FILLER]
        unit = next(iter(unfit if "% RS" in unfit else fits or unfit), found.unit)
        return replace(found, unit=unit, part=" ".join(parts), prefix=" ".join(unknown), set_apart=set_apart)

    def _phrases(self, words: list[str], after_a_name: bool = False) -> tuple[list[Meaning], list[str]]:
        """Split words into the longest phrases that we know. Return the fields named, and the rest."""
        named: list[Meaning] = []
        rest, start = [], 0
        while start < len(words):
            for stop in range(min(len(words), start + _LONGEST_PHRASE), start, -1):
                phrase = "".join(words[start:stop])
                is_word = any(phrase in kind for kind in (_UNITS, _FILLER, _DERIVED, _PHASES, _PLACES))
                found = self._known.get(phrase)
                # Alone, “kV” heads a column of voltages; after a name it is that one's unit.
                if is_word and (named or after_a_name or (found and found.field == OTHER)):
                    found = None
                elif found is None and not is_word and stop - start <= 3:
                    found = self._with_unit(phrase)
                if found and (
                    units_of(found.field) or (found.field == OTHER and phrase in _OTHER_QUANTITIES)
                ):
                    named.append(found)
                    break
                if is_word or stop == start + 1:
                    rest.append(phrase)
                    break
            start = stop
        return named, rest

    def _with_unit(self, key: str) -> Meaning | None:
        """Know a name that runs into its unit, such as `H2ppm`."""
        for place in range(max(2, len(key) - _LONGEST_UNIT), len(key)):
            unit, found = _UNITS.get(key[place:]), self._known.get(key[:place])
            if unit and found and unit in units_of(found.field):
                return replace(found, unit=unit)
        return None

    def _by_brackets(self, inside: list[str], rest: list[str]) -> Meaning | None:
        """Know a gas by its formula, as in `Wodór (H2)`, and a load by its unit alone, as in `P (MW)`."""
        named, remarks = self._phrases(inside, after_a_name=True)
        units = [_UNITS[word] for word in remarks + rest if word in _UNITS]
        if len(named) == 1 and named[0].field in GASES and not _DERIVED.intersection(rest + remarks):
            return replace(named[0], unit=next(iter(units), None), prefix=" ".join(rest))
        is_power = len(units) == 1 and _LOAD_OF_UNIT.get(units[0]) in LOADS[1:] and "load" in self.fields
        if is_power and all(word in _UNITS or word in ("p", "q", "s", "power", "total") for word in rest):
            return Meaning("load", units[0])
        return Meaning(OTHER) if _DERIVED.intersection(rest) else None

    def _with_a_slip(self, words: list[str]) -> tuple[list[Meaning], list[str]]:
        """Know a misspelt name, unless it is as near to another field's."""
        names = [word for word in words if word not in _UNITS and word not in _FILLER]
        for start in range(min(len(names), 3)):
            key = "".join(names[start:])
            near = {found.field: found for slip in _slips(key) for found in self._near().get(slip, [])}
            if len(near) == 1 and OTHER not in near and len(key) >= _LEAST_LETTERS_FOR_A_SLIP - 1:
                return [*near.values()], [word for word in words if word not in names[start:]]
        return [], words

    def _index_slips(self) -> dict[str, list[Meaning]]:
        near: dict[str, list[Meaning]] = {}
        for key, meaning in self._known.items():
            if len(key) >= _LEAST_LETTERS_FOR_A_SLIP - 1 and not any(map(str.isdigit, key)):
                # A shorter name is never a match, but it still makes one doubtful.
                sure = meaning if len(key) >= _LEAST_LETTERS_FOR_A_SLIP else Meaning(OTHER)
                for slip in _slips(key):
                    near.setdefault(slip, []).append(sure)
        return near


_OTHER_QUANTITIES = frozenset(
    key_of(heading)
    for field, headings in HEADINGS.items()
    if field == OTHER or units_of(field)
    for heading in (field, *headings)
) - {"index", "row", "year", "month", "day", "hour", "ano", "anno", "mes", "act"}


def _is_a_setting(found: Meaning, inside: list[str], outside: list[str]) -> bool:
    """Tell `Hot spot (rated)` from a measurement, such as `Load (% of rated)`."""
    if found.field not in ("load", *SIGNALS, *POWERS) or found.unit in SIGNALS["load_pu"].units:
        return False
    # Words before the last may be a tag's path, and SP a substation. Chinese spells one word as two.
    words = [*inside, *map("".join, pairwise(inside)), *outside[-1:]]
    return not _SETTINGS.isdisjoint(words)


def astm_method(text: str) -> str | None:
    """Return the field of the ASTM breakdown test that a text names, or `UNKNOWN_GAP`."""
    key = key_of(text)
    if re.search(r"(?<!\d)877", key):
        return "astm_d877_kv"
    gaps = [gap for gap, sizes in {"1mm": "1mm|004", "2mm": "2mm|008"}.items() if re.search(sizes, key)]
    if "1816" in key:
        return f"astm_d1816_{gaps[0]}_kv" if len(gaps) == 1 else UNKNOWN_GAP
    return None


def _by_method(found: Meaning, key: str) -> Meaning:
    """Tell a breakdown voltage's method, since each has its own scale."""
    if found.field != "breakdown_kv":
        return found
    method = astm_method(key)
    found = replace(found, prefix="") if method or "156" in key else found
    if method and method != UNKNOWN_GAP:
        return replace(found, field=method)
    return replace(found, unit=UNKNOWN_GAP) if method or "astm" in key else found
