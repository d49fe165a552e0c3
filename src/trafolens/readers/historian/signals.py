"""What every shape of readings has in common: naming signals, their quality, and the apparent load."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from trafolens import limits
from trafolens.errors import LimitError
from trafolens.readers.historian.clock import Floats, utc_seconds
from trafolens.readers.historian.qualities import QualifiedVocabulary
from trafolens.readers.historian.stamps import PIECES
from trafolens.readers.options import ReadingOptions
from trafolens.readers.places import is_phase
from trafolens.readers.tables.headings import LOADS, OTHER, Meaning, Vocabulary, unit_named, units_of
from trafolens.readers.tables.labels import ID_FIELDS
from trafolens.readers.times import Times
from trafolens.records.account import Account, Problems
from trafolens.records.quantities import GASES, POWERS, QUANTITIES, SIGNALS
from trafolens.records.readings import WINDINGS, Readings, signal_name

MEASURED = (*SIGNALS, *POWERS, *GASES)
NEEDS_POWER_FACTOR = "A load in MW or kW heats by its MVA. Send its Mvar too, or set power_factor."
WINDINGS_NEED_MVA = "Give each winding's load in per unit, per cent, kVA or MVA."
# A laboratory's file has these, and a monitor's does not.
OF_A_LABORATORY = ("apparatus", "compartment", "acidity_mg_koh_g", "breakdown_kv", "furfural_ppm")
TAGGED = ("row", "address", "value", "unit", "flaw")


@cache
def vocabulary() -> Vocabulary:
    """Return the headings of readings, and of what describes them."""
    labels = (
        "date",
        "time",
        "quantity",
        "value",
        "quality",
        "site",
        *ID_FIELDS,
        *PIECES,
        "time_zone",
        "status",
    )
    further = {"quantity": ["tag", "tag name", "point", "attribute"]}
    return QualifiedVocabulary([*MEASURED, "load", "temperature", *labels, *OF_A_LABORATORY], further)


def split_tag(tag: str) -> tuple[str | None, str]:
    """Return the asset and the quantity's name of a tag such as `T1.top_oil_c`."""
    split = re.fullmatch(r"(.+)[.:|]([^.:|]+)", tag[:400])
    return (split[1], split[2]) if split else (None, tag)


def as_load(meaning: Meaning, options: ReadingOptions) -> Meaning:
    """Give a load the unit that the user has named."""
    if options.load_unit and meaning.field in ("load", *LOADS) and meaning.field != "load_mvar":
        return replace(meaning, unit=unit_named(options.load_unit)).settled()
    return meaning


def _signal(name: str, unit: str, options: ReadingOptions, by_winding: bool) -> Meaning | tuple[str, str]:
    """Return what a value's name and unit mean, or else why not and the text at fault."""
    meaning = vocabulary().meaning(name)
    if meaning is None or not _is_quantity(name):
        return f"“{{}}” is no quantity. Use one of: {', '.join([*SIGNALS, *GASES])}.", name
    if by_winding and meaning.field in ("load", *LOADS, *POWERS):
        if meaning.part not in WINDINGS:
            return "“{}” names no winding. Use load_hv_pu, load_mv_pu and load_lv_pu.", name
    elif meaning.part and not (meaning.field in GASES and is_phase(meaning.part)):
        return "“{}” is of one phase or compartment. Only a main tank's gases are kept by phase.", name
    # A quantity's own name, such as top_oil_c, may come with any unit; top_oil_f has said its own.
    stated = unit_named(unit) or unit
    at_odds = stated and meaning.unit not in (None, stated) and name.lower() != meaning.field
    meaning = replace(meaning, unit=stated).settled() if stated else as_load(meaning, options)
    if at_odds or meaning.field in ("load", OTHER) or meaning.unit not in (None, *units_of(meaning.field)):
        choices = ", ".join(filter(None, units_of("load" if meaning.field in LOADS else meaning.field)))
        return f"The unit of “{{}}” is missing, unknown or at odds with it. Use: {choices or 'none'}.", name
    return (f"“{{}}”: {WINDINGS_NEED_MVA}", name) if meaning.part and meaning.field in POWERS else meaning


def take_tags(
    values: pl.DataFrame, addresses: pl.Series, mapped: Collection[str]
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Set apart the values whose address is in the tag map, or whose name is no quantity's."""
    known = [address for address in addresses.unique().to_list() if address in mapped] if mapped else []
    names = (values["name"].filter(~addresses.is_in(known)) if known else values["name"]).unique()
    if len(names) > limits.SIGNAL_NAMES:
        raise LimitError(f"The readings may go by {limits.SIGNAL_NAMES:,} names. Split them.", "body")
    unknown = [name for name in names.to_list() if not _is_quantity(name)]
    if not known and not unknown:
        return values, None
    is_tag = addresses.is_in(known) | values["name"].is_in(unknown)
    tagged = values.with_columns(address=addresses, flaw=pl.lit(None, pl.String)).filter(is_tag)
    return values.filter(~is_tag), tagged.select(TAGGED)


def _is_quantity(name: str) -> bool:
    meaning = vocabulary().meaning(name)
    return meaning is not None and not meaning.prefix and meaning.field in (*MEASURED, "load")


def by_signal(
    values: pl.DataFrame, count: int, options: ReadingOptions, by_winding: bool = False
) -> tuple[dict[str, Floats], Problems]:
    """Sort single values, each with its `row`, `name`, `unit` and `value`, into columns of `count` rows."""
    groups = values.group_by("name", "unit", maintain_order=True).agg("row", "value")
    if groups.height > limits.SIGNAL_NAMES:
        raise LimitError(f"The readings may go by {limits.SIGNAL_NAMES:,} names. Split them.", "body")
    columns: dict[str, Floats] = {}
    unknown, problems = [], Problems()
    for name, unit, own_rows, numbers in zip(*groups, strict=True):
        rows = own_rows.to_numpy()
        if isinstance(meaning := _signal(name, unit, options, by_winding), tuple):
            unknown += [(row, *meaning) for row in rows.tolist()]
            continue
        quantity, signal = QUANTITIES[meaning.field], signal_name(meaning.field, meaning.part)
        scale, offset = quantity.units[meaning.unit or quantity.unit]
        if signal not in columns and len(columns) >= limits.SIGNALS:
            raise LimitError(f"The readings may be of {limits.SIGNALS} signals. Split them.", "body")
        column = columns[signal] = columns[signal] if signal in columns else np.full(count, np.nan)
        taken = rows[~np.isnan(column[rows])]
        problems += Problems.of((row, "“{}” repeats a quantity of this item.", name) for row in taken)
        column[rows] = np.where(np.isnan(column[rows]), numbers.to_numpy() * scale + offset, column[rows])
    return columns, Problems.of(unknown) + problems


def readings_of(
    times: Times,
    columns: Mapping[str, Floats],
    options: ReadingOptions,
    account: Account,
    *,
    assets: pl.Series | None = None,
    origins: pl.Series | None = None,
    errors: Problems,
    bad_values: Mapping[str, Problems],
    tagged: pl.DataFrame | None = None,
) -> Readings:
    """Put the times in UTC, and make apparent load of active power."""
    count = len(times.clock)
    units = assets if origins is None or assets is None else origins.fill_null("") + "/" + assets
    clocks, filled = units, columns
    if tagged is not None and options.time_zone:
        # Each tag passes through autumn's repeated hour on its own.
        of_rows = pl.repeat("", count, eager=True).scatter(tagged["row"], tagged["address"])
        clocks = of_rows if units is None else units.fill_null("") + of_rows
        filled = {**columns, "": np.where(of_rows == "", np.nan, 0.0)}
    time_s, second_pass, unzonable = utc_seconds(times, options.time_zone, clocks, filled)
    errors += times.problems + unzonable
    errors += Problems.where(np.isnat(times.clock), "The time is missing.")
    if errors:
        errors, unusable = errors.first_of_each_row(count), errors.flags(count)
        columns = {name: np.where(unusable, np.nan, values) for name, values in columns.items()}
        bad_values = {name: problems.among(~unusable) for name, problems in bad_values.items()}
    if POWERS.keys() & columns.keys():
        columns, unusable_powers = _with_apparent_load(columns, time_s, units, options)
        bad_values = {**bad_values, "load_mw": bad_values.get("load_mw", Problems()) + unusable_powers}
    bare = np.isnan(times.utc_offset_s) & ~np.isnan(time_s) & (options.time_zone is None)
    bad_values = {name: problems for name, problems in bad_values.items() if problems}
    return Readings(time_s, columns, assets, origins, account, errors, bad_values, bare, second_pass, tagged)


def _with_apparent_load(
    columns: Mapping[str, Floats], time_s: Floats, units: pl.Series | None, options: ReadingOptions
) -> tuple[dict[str, Floats], Problems]:
    """Replace the powers by `load_mva`. They may stand in different rows of one time."""
    nothing = np.full(len(time_s), np.nan)
    own = {name: columns.get(name, nothing) for name in (*POWERS, "load_mva", "load_pu")}
    frame = pl.DataFrame(own | {"time_s": time_s}, nan_to_null=True)
    frame = frame.with_columns(unit=pl.lit("") if units is None else units)
    mw, mvar, factor, mva, pu = (pl.coalesce(name, pl.col(name).max().over("unit", "time_s")) for name in own)
    factor = pl.when(factor.abs().is_between(0.1, 1)).then(factor.abs()).otherwise(options.power_factor)
    size = pl.coalesce((mw**2 + mvar**2).sqrt(), mw.abs() / factor)
    has_power = pl.any_horizontal(pl.col(*POWERS).is_not_null())
    apparent = pl.when(has_power & pu.is_null()).then(
        pl.coalesce(mva, pl.when(mw < 0).then(-size).otherwise(size))
    )
    found = frame.select(
        load_mva=pl.coalesce("load_mva", apparent),
        load_pu=pl.coalesce("load_pu", pl.when(has_power).then(pu)),
        lacks=has_power & apparent.is_null() & pu.is_null(),
        has_mw=mw.is_not_null(),
    )
    kept = {name: values for name, values in columns.items() if name not in POWERS}
    kept |= {name: found[name].to_numpy() for name in ("load_mva", "load_pu") if found[name].count()}
    problems = Problems.where(found["lacks"] & found["has_mw"], NEEDS_POWER_FACTOR)
    alone = "A reactive power or a power factor needs the active power of the same time."
    return kept, problems + Problems.where(found["lacks"] & ~found["has_mw"], alone)
