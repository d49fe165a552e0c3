"""What a heading, or the cells beside a value, say of it: its test, part, phase, tap and unit."""

import re
import tomllib
import unicodedata
from collections.abc import Set
from dataclasses import dataclass, fields, replace
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise

from trafolens.readers.tables.headings import OTHER, Meaning, Vocabulary
from trafolens.readers.tables.labels import ID_FIELDS
from trafolens.records.electrical import BUSHING_TESTS, TESTS, ElectricalTest
from trafolens.records.vocabulary import plain

_DATA = tomllib.loads(files(__package__).joinpath("words.toml").read_text("utf-8"))
_TOKEN = re.compile(r"[^\W_]+|[%‰+]")
_LONGEST_PHRASE = 4
_LONGEST_NAME = 40


def _table(section: str) -> dict[str, str]:
    return {
        " ".join(_TOKEN.findall(plain(spelling))): name
        for name, spellings in _DATA[section].items()
        for spelling in spellings.split(",")
    }


_SECTIONS = ("quantities", "objects", "windings", "taps", "units", "words")
_PHRASES = {phrase: (kind, name) for kind in _SECTIONS for phrase, name in _table(kind).items()}
_BEFORE_A_TAP = "|".join(word for word, kind in _table("words").items() if kind == "before_a_tap")
_TAP = re.compile(rf"\b(?:{_BEFORE_A_TAP})[ .#:]*([+-]?\d{{1,4}}[a-z]?|n|down|mid|top)\b")
# A capital A before the temperature is a phase, and a small one is Spanish.
_CORRECTED_TO = re.compile(r"(\b((?i:at)|a) |@ ?)?\b\d\d ?[°oO] ?[cCсС]\b")
# The cooling stage whose power is an impedance's base, and the usual time of an insulation resistance.
_REMARK = re.compile(r"\b(on|of|od|kn)(an|af|wf)\b( \d\b)?|(\bat |@ ?)?\b(1 ?min(ute)?|60 ?s(ec)?)\b")
_BRACKETED_UNIT = re.compile(r"[(\[]([aw])[)\]]")
_UNIT_OF_A_NAME = re.compile(r"(?i)(collar|current)_([aw])$")
_DOTTED_POWER_FACTOR = re.compile(r"(?i)\bp\. ?f\b\.?")
_TERMINAL = re.compile(r"[hxy]\d")
_INSULATION = re.compile(r"i?(c[hlt]{1,2})")
_TEST_OF: dict[str, ElectricalTest] = {
    "hot_collar": "hot_collar_mw",
    "ratio": "turns_ratio",
    "resistance": "winding_resistance_mohm",
    "exciting_current": "exciting_current_ma",
    "impedance": "impedance_percent",
    "insulation_resistance": "insulation_resistance_megohm",
    "polarisation_index": "polarisation_index",
}
_TEST_ON: dict[tuple[str, str], ElectricalTest] = {
    ("power_factor", "bushing"): "bushing_power_factor_percent",
    ("power_factor", "c2"): "bushing_c2_power_factor_percent",
    ("power_factor", "winding"): "winding_power_factor_percent",
    ("capacitance", "bushing"): "bushing_capacitance_pf",
    ("capacitance", "c2"): "bushing_c2_capacitance_pf",
    ("capacitance", "winding"): "winding_capacitance_pf",
}
LOSS_UNITS, CURRENT_UNITS = ("mW", "W"), ("mA", "A")
_QUANTITY_OF_UNIT = {
    **dict.fromkeys(["pF", "nF"], "capacitance"),
    **dict.fromkeys(LOSS_UNITS, "hot_collar"),
    **dict.fromkeys(CURRENT_UNITS, "exciting_current"),
    **dict.fromkeys(["mΩ", "Ω", "µΩ"], "resistance"),
    **dict.fromkeys(["kΩ", "MΩ", "GΩ", "TΩ"], "insulation_resistance"),
}


@dataclass(frozen=True)
class Said:
    """What some words say of a value. Whatever they leave open is empty.

    Attributes:
        role: `nameplate`, or `corrected` for its temperature.
    """

    quantity: str = ""
    of: str = ""
    part: str = ""
    phase: str = ""
    tap: str = ""
    unit: str = ""
    role: str = ""

    def __or__(self, other: "Said") -> "Said":
        """Fill the gaps from other words. C2 holds wherever it is said, since C1 is only the usual one."""
        both = Said(*(getattr(self, one.name) or getattr(other, one.name) for one in fields(self)))
        return replace(both, of="c2") if other.of == "c2" else both

    @property
    def test(self) -> ElectricalTest | None:
        """The test that is named, or else the only one that has this unit at this place."""
        is_pair = bool(re.fullmatch(r"[HXY]-[HXY]", self.part))
        of = self.of or ("bushing" if _TERMINAL.fullmatch(self.part.lower()) else "")
        of = of or ("winding" if _INSULATION.match(self.part.lower()) else "")
        quantity = self.quantity or _QUANTITY_OF_UNIT.get(self.unit)
        if not quantity and self.unit in ("%", "‰"):
            quantity = "power_factor" if of else "impedance" if is_pair else None
        elif not quantity and is_pair and (self.tap or self.phase):
            quantity = "ratio"
        if quantity == "resistance" and _QUANTITY_OF_UNIT.get(self.unit) == "insulation_resistance":
            quantity = "insulation_resistance"
        return _TEST_OF.get(quantity or "") or _TEST_ON.get((quantity or "", of))

    @property
    def is_bare_reading(self) -> bool:
        """Tell a current or a loss that names no test. A test set shows both, whatever it measures."""
        is_collar = self.unit in LOSS_UNITS and bool(_TERMINAL.fullmatch(self.part.lower()))
        return not self.quantity and self.unit in (*LOSS_UNITS, *CURRENT_UNITS) and not is_collar

    def field(self, is_settled: bool = False) -> str:
        """Write these words as they map a column. Until it is settled, a bare reading is a value."""
        test = None if self.is_bare_reading and not is_settled else self.test
        name = test or " ".join(filter(None, [self.of, self.quantity or "value"]))
        unit = {"W": "watts", "A": "amps"}.get(self.unit, self.unit) if not test and not self.quantity else ""
        place = [self.part, self.phase and f"phase {self.phase}", self.tap and f"tap {self.tap}"]
        return " ".join(filter(None, [self.role, name, *place, unit and f"({unit})"]))

    def scale(self, test: ElectricalTest) -> float | None:
        """Return what puts a value in its test's own unit; None if this unit is not one of that test's."""
        units = {unit.casefold(): conversion.scale for unit, conversion in TESTS[test].units.items()}
        return units.get(self.unit.casefold()) if self.unit else 1.0

    def place(self, test: ElectricalTest) -> tuple[str, str, str]:
        """Return the part, the phase and the tap. A winding's terminals, such as H1-H0, are its phase."""
        if test in BUSHING_TESTS and not self.part and _TERMINAL.fullmatch(self.phase.lower()):
            return self.phase, "", self.tap
        terminals = re.fullmatch(r"([HXY])\d(-\1\d)?", self.part)
        if terminals and test not in BUSHING_TESTS:
            return terminals[1], self.phase or self.part, self.tap
        return self.part, self.phase, self.tap


def _phrases(text: str) -> list[tuple[str, str]] | None:
    """Split a text into the longest phrases that we know, each as its kind and its name."""
    words, found = _TOKEN.findall(text), list[tuple[str, str]]()
    while words:
        size = next(
            (size for size in range(_LONGEST_PHRASE, 0, -1) if " ".join(words[:size]) in _PHRASES), None
        )
        phrase, words = " ".join(words[: size or 1]), words[size or 1 :]
        if size:
            kind, name = _PHRASES[phrase]
            found.append((name, phrase.upper()) if kind == "words" else (kind, name))
        elif _TERMINAL.fullmatch(phrase):
            found.append(("windings", phrase.upper()))
        elif insulation := _INSULATION.fullmatch(phrase):
            found.append(("insulations", insulation[1].upper()))
        elif phrase in "123" and found and found[-1][0] == "before_a_phase":
            found.append(("phases", phrase))
        elif phrase != "+":
            return None
    return found


@lru_cache(maxsize=8192)
def said_by(text: str) -> Said | None:
    """Read a heading, or a cell that names a test. None if it has a word that we do not know."""
    text = _UNIT_OF_A_NAME.sub(r"\1 (\2)", unicodedata.normalize("NFKC", text[:200])).replace("_", " ")
    text = _DOTTED_POWER_FACTOR.sub(" power factor ", text)
    lower = _REMARK.sub(" ", plain(_CORRECTED_TO.sub(" corrected ", text)))
    tap = _TAP.search(lower)
    bracketed = _BRACKETED_UNIT.search(lower)
    if (phrases := _phrases(_BRACKETED_UNIT.sub(" ", _TAP.sub(" ", lower, 1), 1))) is None:
        return None
    quantities, objects, windings, insulations, phases, taps, units = (
        list(dict.fromkeys(name for own, name in phrases if own == kind))
        for kind in ("quantities", "objects", "windings", "insulations", "phases", "taps", "units")
    )
    if "pF" in units and ("%" in units or "‰" in units or ("PF" in text and not quantities)):
        units.remove("pF")
        quantities = list({*quantities, "power_factor"})
    if bracketed:
        # In “Exciting current (A)” it is the unit, and in “Resistance mΩ (A)” the phase.
        is_unit = not units and bool(phases or {"exciting_current", "hot_collar"}.intersection(quantities))
        (units if is_unit or (not units and bracketed[1] == "w" and windings) else phases).append(
            bracketed[1].upper()
        )
    taps += [tap_named(tap[1])] if tap else []
    if units == ["mΩ"] and re.search("M ?(Ω|[Oo]hm)", text) and not (quantities or phases or taps):
        units = ["MΩ"]
    # Y is a winding, or the yellow phase.
    is_yellow = len(windings) == 3 or units == ["mA"] or (len(windings) == 2 and units[:1] in (["mΩ"], ["Ω"]))
    if windings[-1:] == ["Y"] and not phases and (is_yellow or lower.strip() == "y"):
        phases.append(windings.pop())
    if any(len(one) > 1 for one in (quantities, phases, taps, units)) or len(windings) > 2:
        return None
    kinds = {kind for kind, _ in phrases}
    # HV-LV, HV-(LV+E) and (HV+LV)-E are three measurements.
    if "ground" in kinds and len(windings) != 1:
        return None
    of = "c2" if "c2" in objects else "".join(objects[:1])
    part = "+".join(insulations) or "-".join(windings)
    role = next((role for role in ("nameplate", "corrected") if role in kinds), "")
    return Said("".join(quantities), of, part, "".join(phases), "".join(taps), "".join(units), role)


def _own_word(cell: str) -> str:
    return " ".join("".join(filter(str.isprintable, cell[:_LONGEST_NAME])).upper().split())


def tap_named(cell: str) -> str:
    """Write a tap's name plainly: `Pos. 03` gives `3`."""
    text = _own_word(found[1] if (found := _TAP.fullmatch(plain(cell))) else cell)
    if number := re.fullmatch(r"([+-]?\d{1,4})([.,]0+)?", text):
        return str(int(number[1]))
    kind, name = _PHRASES.get(text.lower(), ("", ""))
    return name if kind == "taps" else re.sub(r"^([LR]) ?(\d+)$", r"\2\1", text).strip("-–—")


def part_named(cell: str) -> Said:
    """Read the name of a part, which may hold its phase too. One that we do not know is kept as written."""
    if plain(cell).strip() == "y":
        return Said(part="Y")
    said = said_by(cell)
    return said if said and not said.quantity else Said(part=_own_word(cell).strip("-–—"))


def parts_in(text: str) -> list[tuple[str, str]]:
    """Find the parts, with their phases, that a work log's words name. Both are empty if they name none.

    Example:
        >>> parts_in("New bushings at H1 and H3"), parts_in("HV bushing, phase b")
        ([('H1', ''), ('H3', '')], [('H', 'B')])
    """
    words = _TOKEN.findall(plain(text))
    if terminals := [word.upper() for word in words if _TERMINAL.fullmatch(word)]:
        return [(terminal, "") for terminal in terminals]
    said = part_named(text)
    if said.part == _own_word(text) and len(words) > 1:
        # “A” and “at” are English words too, so only a winding's usual names and a stated phase count.
        winding = next((_PHRASES[word][1] for word in words if word in ("hv", "lv", "tv")), said.part)
        phases = [word.upper() for before, word in pairwise(words) if before == "phase"]
        return [(winding if winding != said.part or not phases else "", phase) for phase in phases or [""]]
    return [(said.part, said.phase)]


def said_by_row(test: str, part: str, phase: str, tap: str, unit: str) -> Said | None:
    """Read the cells beside a value. None if they name a test that we do not know."""
    if (named := said_by(test)) is None:
        return None
    measure = said_by(f"value ({unit})") if unit else Said()
    # A unit that we do not know is kept, so that the value is refused and not read in the usual one.
    stated = (measure.unit or measure.phase) if measure else ""
    stated = stated or ("pF" if unit.casefold() == "pf" else _own_word(unit).strip("-–—"))
    own_phase = re.sub(r"^(PHASE|FASE|PH)[ .]*", "", _own_word(phase)).strip("-–—")
    return Said(phase=own_phase, tap=tap_named(tap), unit=stated) | named | part_named(part)


def unit_spelled(cell: str) -> str:
    """Return the unit of measure that a text spells, or else nothing."""
    kind, name = _PHRASES.get(" ".join(_TOKEN.findall(plain(cell))), ("", ""))
    return name if kind == "units" else ""


def is_terminal(cell: str) -> bool:
    """Tell the name of one bushing, such as `H1`."""
    return bool(_TERMINAL.fullmatch(part_named(cell).part.lower()))


LABELS = (*ID_FIELDS, "name", "site", "date", "time", "phase", "excluded", *_DATA["labels"])


class ElectricalVocabulary(Vocabulary):
    """The labels, and a field for each heading that speaks of a value, such as `turns_ratio H-X A`."""

    def __init__(self) -> None:
        further = {name: [one.strip() for one in text.split(",")] for name, text in _DATA["labels"].items()}
        super().__init__(LABELS, further)
        self.fields = list(dict.fromkeys(["asset", "date", "test", "part", "phase", "tap", "value", *LABELS]))
        self.fields += TESTS

    def _meaning(self, heading: str) -> Meaning | None:
        label = super()._meaning(heading)
        said = said_by(heading)
        says_more = label and label.field in ("value", "nameplate") and said and said.unit
        if (label and label.field != OTHER and not says_more) or not said or said == Said(of=said.of):
            return label
        return Meaning(said.field(), said.unit or None)

    def joins(self, found: Set[str], best: Set[str]) -> bool:
        """A workbook often has a sheet for each test."""
        return bool(found & {"date", "time"}) and ("value" in found or bool(found - set(LABELS)))


@cache
def electrical_vocabulary() -> ElectricalVocabulary:
    """Return the one vocabulary, which remembers the headings that it has read."""
    return ElectricalVocabulary()
