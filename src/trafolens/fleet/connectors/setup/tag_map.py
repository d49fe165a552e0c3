"""Placing a source's tags, one by one or from a spreadsheet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import polars as pl
from pydantic import Field
from sqlalchemy import ColumnElement, Connection, Engine, delete, insert, select, update

from trafolens import limits
from trafolens.errors import InputError, LimitError, NotFoundError
from trafolens.fleet.assets import Deleted, ensure_assets, stored_nameplates
from trafolens.fleet.connectors.setup.links import restart_link
from trafolens.fleet.connectors.setup.settings import SourceSettings
from trafolens.fleet.database import among, to_ms
from trafolens.fleet.ingest.identities import Identity, NearIds, assets_of_file, similar_assets
from trafolens.fleet.ingest.tag_values import NEEDS_VOLTAGE, THE_TAG, rule_of
from trafolens.fleet.storage.tags import PUSHED
from trafolens.fleet.transactions import retried, tags_of, writing
from trafolens.readers.historian.tag_map import read_tag_table, settled
from trafolens.readers.options import TableOptions
from trafolens.readers.plant.addresses import check_address
from trafolens.records.account import Account, Problems
from trafolens.records.rejections import ReasonCount, RowProblem, rejections
from trafolens.records.tags import Tag, TagRule
from trafolens.schema import Schema, looks_like_json, parse_json
from trafolens.store import audit
from trafolens.store.source_tables import links, tags, unmapped_tags


class TagList(Schema):
    """Tags to place."""

    tags: list[Tag] = Field(max_length=limits.TAGS)


class TagReport(Schema):
    """Every row places a tag, changes one, changes nothing, is left unmapped or is rejected."""

    tags_added: int
    tags_changed: int
    unchanged: int
    left_unmapped: int = Field(description="Rows with neither an asset nor a quantity.")
    new_assets: list[str]
    near_matches: dict[str, str] = Field(description="New assets that resemble an older one, and that one.")
    rejected: list[RowProblem]
    rejected_count: int
    rejected_by_reason: list[ReasonCount]
    columns: dict[str, str]
    ignored_columns: list[str]


@dataclass(frozen=True)
class _Placing:
    """Tags that may be stored, by address and asset, and why each other row may not."""

    rules: dict[tuple[str, str], TagRule]
    refused: dict[int, InputError]

    def whole(self) -> "_Placing":
        """Refuse all for one bad tag, as is right for JSON."""
        for row, error in sorted(self.refused.items()):
            raise InputError(error.message, f"tags.{row}.{error.field}")
        return self


def no_such_source(field: str) -> NotFoundError:
    """Word the lack of a source."""
    return NotFoundError("There is no such source. GET /v1/fleet/sources lists them.", field)


def settings_of(connection: Connection, source: str) -> SourceSettings:
    """Return a source's settings."""
    stored = connection.scalar(select(links.c.settings).filter_by(name=source, is_output=False))
    if stored is None:
        raise no_such_source("source")
    return SourceSettings(**stored)


def _checked(
    connection: Connection, protocol: str, given: Mapping[int, Tag], near_ids: NearIds | None
) -> _Placing:
    names = pl.Series([tag.asset for tag in given.values()], dtype=pl.String)
    assets = assets_of_file(connection, names, Identity(near_ids=near_ids)).to_list()
    nameplates, placing = stored_nameplates(connection, set(assets)), _Placing({}, {})
    for (row, tag), asset in zip(given.items(), assets, strict=True):
        try:
            check_address(protocol, tag.address)
            rule = TagRule(**settled(tag).model_dump(exclude={"address", "asset"}))
            if rule.quantity == "load_a" and not (
                rule.voltage_kv or nameplates.get(asset, {}).get("voltage_kv")
            ):
                raise InputError(NEEDS_VOLTAGE, "voltage_kv")
            if placing.rules.setdefault((tag.address, asset), rule) != rule:
                raise InputError(
                    "An earlier row gives this address another meaning for this unit.", "address"
                )
        except InputError as error:
            placing.refused[row] = error
    return placing


def _store(
    connection: Connection,
    source: str,
    settings: SourceSettings,
    rules: Mapping[tuple[str, str], TagRule],
    now: datetime,
    *,
    keep_others: bool,
) -> tuple[int, int, list[str]]:
    """Return how many tags are new, how many have changed, and the new assets."""
    query = select(*tags.c["address", "asset_id", "rule"]).filter_by(source=source)
    stored = {(address, asset): rule_of(rule) for address, asset, rule in connection.execute(query)}
    written = {key: rule for key, rule in rules.items() if stored.get(key) != rule}
    if keep_others and len(stored.keys() | rules.keys()) > limits.TAGS:
        raise LimitError(f"A source may have {limits.TAGS:,} tags. Split it into several.", "tags")
    if gone := [key for key in stored if key in written or not (keep_others or key in rules)]:
        keys = [
            {"the_source": source, "the_address": address, "the_asset_id": asset} for address, asset in gone
        ]
        connection.execute(delete(tags).where(*THE_TAG), keys)
    new_assets, start = ensure_assets(connection, {asset for _, asset in written}), settings.backfill_from
    if written:
        rows = [
            {"address": address, "asset_id": asset, "signal": rule.signal}
            | {"rule": rule.model_dump_json(exclude_defaults=True)}
            for (address, asset), rule in written.items()
        ]
        connection.execute(insert(tags).values(source=source, read_until_ms=to_ms(start or now) - 1), rows)
        connection.execute(
            delete(unmapped_tags).where(
                unmapped_tags.c.source.in_([source, *[PUSHED] * (settings.protocol == "push")]),
                among(connection, unmapped_tags.c.address, [address for address, _ in written]),
            )
        )
    if start:
        # Tags that make one signal together have to give their history together.
        for signal in {rule.signal for rule in written.values()}:
            assets = {asset for (_, asset), rule in written.items() if rule.signal == signal}
            read_again(
                connection, source, start, tags.c.signal == signal, among(connection, tags.c.asset_id, assets)
            )
    added = len(written.keys() - stored.keys())
    return added, len(written) - added, new_assets


def read_again(connection: Connection, source: str, start: datetime, *chosen: ColumnElement[bool]) -> None:
    """Have tags' history read from `start`. What is stored already is not stored twice."""
    connection.execute(
        update(tags).where(tags.c.source == source, *chosen).values(read_until_ms=to_ms(start) - 1)
    )


def replace_tags(
    connection: Connection,
    source: str,
    settings: SourceSettings,
    given: Sequence[Tag],
    now: datetime,
    near_ids: NearIds | None,
) -> None:
    """Make these a source's only tags."""
    placing = _checked(connection, settings.protocol, dict(enumerate(given)), near_ids).whole()
    _store(connection, source, settings, placing.rules, now, keep_others=False)


@retried
def import_tags(
    engine: Engine,
    actor: str,
    source: str,
    content: bytes,
    now: datetime,
    options: TableOptions,
    *,
    near_ids: NearIds | None = None,
    dry_run: bool = False,
) -> TagReport:
    """Place the tags of a spreadsheet or of a `TagList`. The source's other tags stay."""
    if is_json := looks_like_json(content):
        given = dict(enumerate(parse_json(TagList, content).tags))
        account, problems = Account(pl.arange(1, len(given) + 1, eager=True).to_numpy()), Problems()
    else:
        given, account, problems = read_tag_table(content, options)
    left_unmapped = len(account.row_numbers) - len(given) - len(problems)
    with writing(engine, *tags_of(source)) as connection:
        settings = settings_of(connection, source)
        placing = _checked(connection, settings.protocol, given, near_ids)
        rules = (placing.whole() if is_json else placing).rules
        added, changed, new_assets = _store(connection, source, settings, rules, now, keep_others=True)
        problems += Problems.of((row, str(error), None) for row, error in placing.refused.items())
        report = TagReport(
            tags_added=added,
            tags_changed=changed,
            unchanged=len(given) - len(placing.refused) - added - changed,
            left_unmapped=left_unmapped,
            new_assets=new_assets[: limits.LISTED_ROWS],
            near_matches=similar_assets(connection, new_assets),
            columns=dict(account.columns),
            ignored_columns=list(account.ignored_columns),
            **rejections(account.listing(problems)),
        )
        if dry_run:
            connection.rollback()
        elif added or changed:
            restart_link(connection, source)
            audit.record(connection, actor, "tags.set", f"{source}: {added} added, {changed} changed")
    return report


@retried
def delete_tag(engine: Engine, actor: str, source: str, address: str, asset: str | None) -> Deleted:
    """Take an address out of the map, for one unit or for all. Its readings stay."""
    with writing(engine, *tags_of(source)) as connection:
        own = delete(tags).filter_by(source=source, address=address, **({"asset_id": asset} if asset else {}))
        if not (count := connection.execute(own).rowcount):
            raise NotFoundError("The source has no such tag.", "address")
        restart_link(connection, source)
        audit.record(connection, actor, "tags.delete", f"{source}: {address}")
    return Deleted(deleted=count)
