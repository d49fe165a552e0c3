"""From tags' values to readings, by the tag map. Pushes and connectors both come this way."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

import numpy as np
import polars as pl
from sqlalchemy import Connection, bindparam, func, select, update

from trafolens.fleet.assets import stored_nameplates
from trafolens.fleet.database import DAY_MS, among, fetch_frame, to_ms
from trafolens.fleet.ingest.combining import Member, combine, recalled
from trafolens.fleet.storage.aliases import followed
from trafolens.fleet.transactions import tags_of, take_turn
from trafolens.readers.historian.tag_map import conversion_of
from trafolens.records.account import Problem, Problems
from trafolens.records.quantities import QUANTITIES
from trafolens.records.tags import IS_A_STATE, TagRule
from trafolens.store.source_tables import links, tags

UNTIMELY = "Its time is before 1971 or in the future."
NEEDS_VOLTAGE = "A current needs voltage_kv, of its tag or of its unit."
_NEEDS_PARTNER = "A power needs MW and Mvar, or a power_factor, of its time or the 12 hours before."

_TAG = ["source", "address", "asset_id"]
_SIGNAL = ["source", "asset_id", "signal"]
_READING = pl.Schema(
    {"row": pl.Int64, "asset_id": pl.String, "quantity": pl.String, "at_ms": pl.Int64, "value": pl.Float64}
)
_CONVERSION = pl.Schema(
    dict.fromkeys(["rule", "unit", "unfit", "beyond"], pl.String)
    | dict.fromkeys(["scale", "offset", "least", "most"], pl.Float64)
    | dict.fromkeys(["is_switch", "is_derived"], pl.Boolean)
)
THE_TAG = [tags.c[name] == bindparam(f"the_{name}") for name in _TAG]

rule_of = lru_cache(maxsize=4096)(TagRule.model_validate_json)


@dataclass(frozen=True)
class Placed:
    """What has become of some values. Each frame has their `row`.

    Attributes:
        judged: A row for each value and unit that it is for, with its `source` and any `flaw`.
        combined: The `asset_id` and `quantity` of the readings that are made of several tags.
    """

    readings: pl.DataFrame
    judged: pl.DataFrame
    unmapped: pl.DataFrame
    combined: pl.DataFrame

    @property
    def taken(self) -> int:
        return self.judged["flaw"].null_count()

    def problems(self) -> Problems:
        """Word the flaws."""
        groups = self.judged.drop_nulls("flaw").partition_by("flaw", as_dict=True)
        return Problems(
            tuple(
                Problem(f"{{}}: {flaw}", one["row"].to_numpy(), one["address"])
                for (flaw,), one in groups.items()
            )
        )


def possible_times_ms(now: datetime) -> tuple[int, int]:
    """Return the earliest and the latest time of a reading. A historian whose clock was reset sends 1970."""
    return 365 * DAY_MS, to_ms(now) + DAY_MS


def place_values(
    connection: Connection, sources: Collection[str], values: pl.DataFrame, now: datetime
) -> Placed:
    """Convert and check values of `TAG_VALUES` with a `row`, and note each tag's last.

    Without a column `source`, a value is of whichever of `sources` has its address.
    """
    take_turn(connection, *tags_of(*sources))
    addresses = values["address"].unique()
    query = select(*tags.c[*_TAG, "rule", "signal", "last_ms"]).where(
        tags.c.source.in_(sources),
        among(connection, tags.c.address, addresses.filter(~addresses.str.contains("\0"))),
    )
    known, on = fetch_frame(connection, query), [name for name in ("source", "address") if name in values]
    unmapped = values.join(known, on=on, how="anti", maintain_order="left")
    judged = _converted(values.join(known, on=on, maintain_order="left"), now)
    judged, made = _combined(connection, sources, judged, now)
    good = judged.filter(pl.col("flaw").is_null() & ~pl.col("is_derived"))
    readings = pl.concat([good.rename({"signal": "quantity"}).select(_READING.names()), made])
    # What is older than a replacement of the transformer belongs to the one that was there then.
    readings = readings.with_columns(asset_id=followed(connection, readings["asset_id"], readings["at_ms"]))
    _note_last(connection, judged, now)
    return Placed(readings, judged, unmapped, made.select("asset_id", "quantity").unique())


def _converted(values: pl.DataFrame, now: datetime) -> pl.DataFrame:
    """Put each value in its quantity's own unit, and give it its first flaw."""
    ways = []
    for text, stated in values.select("rule", "unit").unique().iter_rows():
        rule = rule_of(text)
        quantity, way = QUANTITIES[rule.quantity], conversion_of(rule, stated)
        unfit, (scale, offset) = (way, (1.0, 0.0)) if isinstance(way, str) else (None, way)
        limits = (f" is not within {quantity.span}.", scale, offset, quantity.least, quantity.most)
        is_derived = not rule.signal.startswith(rule.quantity)
        ways.append((text, stated, unfit, *limits, rule.signal == "cooling_stage", is_derived))
    found = pl.DataFrame(ways, _CONVERSION, orient="row")
    value, own = pl.col("value"), pl.col("flaw")
    flaw = pl.coalesce(
        pl.when(~(pl.col("is_switch") & (own == IS_A_STATE))).then(own),
        "unfit",
        pl.when(~pl.col("at_ms").is_between(*possible_times_ms(now))).then(pl.lit(UNTIMELY)),
        pl.when(~value.is_finite().fill_null(False)).then(pl.lit("It is not a number.")),
        pl.when(~value.is_between("least", "most")).then(pl.lit("Its value") + pl.col("beyond")),
    )
    return (
        values.join(found, on=["rule", "unit"], nulls_equal=True, maintain_order="left")
        .with_columns(value=value * pl.col("scale") + pl.col("offset"))
        .select("row", *_TAG, "signal", "at_ms", "value", "last_ms", "is_derived", flaw=flaw)
    )


def _combined(
    connection: Connection, sources: Collection[str], judged: pl.DataFrame, now: datetime
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Mark as derived the values that share their signal, and return the readings of all derived ones."""
    nearby = (tags.c.source.in_(sources), among(connection, tags.c.asset_id, judged["asset_id"].unique()))
    shared = select(*tags.c[*_SIGNAL]).where(*nearby).group_by(*tags.c[*_SIGNAL]).having(func.count() > 1)
    if (found := fetch_frame(connection, shared)).height:
        judged = judged.join(found.with_columns(shares=True), on=_SIGNAL, how="left", maintain_order="left")
        judged = judged.with_columns(pl.col("is_derived") | pl.col("shares").is_not_null()).drop("shares")
    timely = pl.col("at_ms").is_between(*possible_times_ms(now))
    derived = judged.with_row_index().filter("is_derived", timely)
    if derived.is_empty():
        return judged, _READING.to_frame()
    derived = derived.with_columns(value=pl.when(pl.col("flaw").is_null()).then("value").otherwise(math.nan))
    numbers = derived.select("at_ms", "value", "row", "index").to_numpy()
    places = derived.with_row_index("place").group_by(_TAG).agg("place")
    new = {tuple(key): numbers[own] for *key, own in places.iter_rows()}
    groups: dict[tuple[str, str, str], list[tuple[str, str, bytes | None]]] = {
        key: [] for key in derived.select(_SIGNAL).unique().iter_rows()
    }
    query = select(*tags.c[*_SIGNAL, "address", "rule", "recent"]).where(
        *nearby, tags.c.signal.in_(derived["signal"].unique().to_list())
    )
    for source, asset, signal, address, rule, recent in connection.execute(query):
        groups.get((source, asset, signal), []).append((address, rule, recent))
    nameplates = stored_nameplates(connection, {asset for _, asset, signal in groups if signal == "load_mva"})
    made, kept, flaws = [], [], dict[int, str]()
    for (source, asset, signal), rows in groups.items():
        members, own, lacks = [], [], _NEEDS_PARTNER if signal == "load_mva" else None
        for address, text, recent in rows:
            rule, factor = rule_of(text), 1.0
            if rule.quantity == "load_a":
                voltage_kv = rule.voltage_kv or nameplates[asset].get("voltage_kv")
                factor, lacks = (
                    math.sqrt(3) * (voltage_kv or math.nan) / 1000,
                    lacks if voltage_kv else NEEDS_VOLTAGE,
                )
            own.append(new.get((source, address, asset), numbers[:0]))
            members.append(Member(rule, recalled(recent), own[-1][:, :2], factor))
            if len(own[-1]):
                key = {"the_source": source, "the_address": address, "the_asset_id": asset}
                kept.append(key | {"recent": members[-1].remembered()})
        (times_ms, values), came = combine(members), np.concatenate(own)
        is_made = np.abs(values) <= QUANTITIES[signal.partition(" ")[0]].most
        is_lost = ~is_made[times_ms.searchsorted(came[:, 0])] & ~np.isnan(came[:, 1])
        flaws |= dict.fromkeys(
            came[is_lost, 3].astype(int).tolist(), lacks or "Another cooler's state is unknown."
        )
        made.append(
            (int(came[0, 2]), asset, signal, times_ms[is_made].astype(int).tolist(), values[is_made].tolist())
        )
    connection.execute(update(tags).where(*THE_TAG), kept)
    if flaws:
        judged = judged.with_columns(judged["flaw"].clone().scatter(list(flaws), list(flaws.values())))
    lists = {"at_ms": pl.List(pl.Int64), "value": pl.List(pl.Float64)}
    readings = pl.DataFrame(made, {**_READING, **lists}, orient="row").filter(pl.col("at_ms").list.len() > 0)
    return judged, readings.explode("at_ms", "value")


def _note_last(connection: Connection, judged: pl.DataFrame, now: datetime) -> None:
    """Keep each tag's newest good value, and the flaw of any newer one."""
    # A time in the future must not hide the values that follow it.
    stored_ms = pl.when(pl.col("last_ms") <= to_ms(now)).then("last_ms").otherwise(0)
    at_ms, is_good = pl.col("at_ms"), pl.col("flaw").is_null()
    newer = judged.filter((at_ms >= stored_ms) | (pl.col("flaw") == UNTIMELY)).sort(
        "at_ms", maintain_order=True
    )
    rows = newer.group_by(_TAG).agg(
        at=at_ms.filter(is_good).last(),
        number=pl.col("value").filter(is_good).last(),
        flaw=pl.col("flaw").last().str.replace_all("\0", ""),
    )
    if rows.height:
        statement = (
            update(tags)
            .where(*THE_TAG)
            .values(
                last_ms=func.coalesce(bindparam("at", type_=tags.c.last_ms.type), tags.c.last_ms),
                last_value=func.coalesce(
                    bindparam("number", type_=tags.c.last_value.type), tags.c.last_value
                ),
                problem=bindparam("flaw"),
            )
        )
        connection.execute(statement, rows.rename({name: f"the_{name}" for name in _TAG}).to_dicts())


def count_values(connection: Connection, placed: Placed) -> None:
    """Add the values to their sources' totals."""
    counts = placed.judged.group_by("source").agg(
        good=pl.col("flaw").null_count(), bad=pl.col("flaw").count()
    )
    if counts.height:
        more = {
            "values_stored": links.c.values_stored + bindparam("good"),
            "values_rejected": links.c.values_rejected + bindparam("bad"),
        }
        connection.execute(
            update(links).where(links.c.name == bindparam("source")).values(more), counts.to_dicts()
        )
