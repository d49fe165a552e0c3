"""Importing an asset register."""

from datetime import datetime
from typing import Any

import polars as pl
from sqlalchemy import Engine

from trafolens.fleet.assets import describe_change
from trafolens.fleet.ingest import mappings
from trafolens.fleet.ingest.identities import Identity, assets_of_file, checked_ids
from trafolens.fleet.ingest.imports import Sender, importing
from trafolens.fleet.ingest.reports import Outcome, RegisterReport
from trafolens.fleet.storage.nameplates import PlateChange, change_nameplates
from trafolens.fleet.storage.replaced import Replaced
from trafolens.fleet.transactions import retried
from trafolens.readers.options import TableOptions
from trafolens.readers.register import read_register
from trafolens.records.account import Problems
from trafolens.records.register import Register
from trafolens.store import audit

Entries = dict[str, dict[str, Any]]


@retried
def import_register(
    engine: Engine,
    sender: Sender,
    content: bytes,
    now: datetime,
    options: TableOptions | None = None,
    identity: Identity | None = None,
) -> Outcome[RegisterReport]:
    """Set the fields that a file fills. An empty cell leaves its field as it is."""
    options, identity = options or TableOptions(), identity or Identity()
    register = read_register(content, options, now.year, mappings.remembered(engine, "register"))
    count = len(register.entries)
    ids, bad_ids = checked_ids(register.ids, count, identity)
    errors = (register.errors + bad_ids).first_of_each_row(count)
    ids = ids.set(pl.Series(errors.flags(count)), None)
    sites = pl.Series([entry.get("site") for entry in register.entries], dtype=pl.String)
    with importing(engine, sender, "register", content, options, identity, now) as run:
        ids = assets_of_file(run.connection, ids, identity, sites=sites, are_serials=register.ids_are_serials)
        entries, fallbacks, conflicts = _by_asset(register, ids)
        run.ensure_assets(entries)
        changes: list[PlateChange] = [
            (asset, "fill", fields) for asset, fields in fallbacks.items() if fields
        ]
        changes += [(asset, "set", fields) for asset, fields in entries.items()]
        changed, replaced = change_nameplates(run.connection, changes, now, run.id), []
        for asset, (before, after) in changed.items():
            lost = [
                Replaced(asset, name, None, old, after.get(name, True))
                for name, old in before.items()
                if after.get(name) != old
            ]
            if lost:
                audit.record(
                    run.connection, sender.actor, "asset.correct", f"{asset} {describe_change(before, after)}"
                )
            replaced += lost
        errors += conflicts
        return run.finish(
            RegisterReport,
            register.account,
            register.account.listing(errors),
            register.account.listing(register.warnings.among(~errors.flags(count)), with_skipped=False),
            replaced=replaced,
            assets_changed=len(changed.keys() - run.new),
            unchanged=count - len(errors) - len(changed.keys() | run.new),
        )


def _by_asset(register: Register, ids: pl.Series) -> tuple[Entries, Entries, Problems]:
    """Return each unit's fields, those that only fill gaps, and the rows that contradict an earlier one."""
    entries: Entries = {}
    fallbacks: Entries = {}
    conflicts = []
    for row, (asset, fields, is_main) in enumerate(zip(ids, register.entries, register.is_main, strict=True)):
        if asset is None:
            continue
        own, gaps = entries.setdefault(asset, {}), fallbacks.setdefault(asset, {})
        if not is_main:
            own |= {name: value for name, value in fields.items() if "tap" in name and name not in own}
            fallbacks[asset] = fields | gaps
        elif name := next((name for name, value in fields.items() if own.get(name, value) != value), None):
            conflicts.append((row, "An earlier row gives this asset another {}. Keep one of them.", name))
        else:
            own |= fields
    return entries, fallbacks, Problems.of(conflicts)
