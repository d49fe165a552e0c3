"""Short ways to set a source, and to see what it has stored."""

import time

import polars as pl

from tests.fleet.calls import call, get
from tests.support.apps import eventually


def minutes_ago(minutes):
    """Return milliseconds since 1970, of a whole second."""
    return int(time.time() - 60 * minutes) * 1000


def tag(address, quantity, asset="T1", **more):
    return {"address": address, "asset": asset, "quantity": quantity, **more}


def put_source(client, name="s", **settings):
    return call(client, "PUT", f"sources/{name}", json=settings)


def source_when(client, is_reached, name="s"):
    """Wait until the source is in a state, or until a function of it is true, and return it."""
    seen = []

    def probe():
        seen[:] = [source := get(client, f"sources/{name}")]
        return source["state"] == is_reached if isinstance(is_reached, str) else is_reached(source)

    try:
        eventually(probe, pause_s=0.15)
    except AssertionError:
        raise AssertionError(str(seen)[:3000]) from None
    return seen[0]


def source_failing(client, words, name="s"):
    """Wait for one error. On a slow machine, a timeout may come before it."""
    return source_when(client, lambda source: source["state"] == "failing" and words in source["error"], name)


def problems(source):
    return {one["address"]: one["problem"] for one in source["tags"] if one["problem"]}


def unmapped(client, **query):
    return {one["address"]: one for one in get(client, "unmapped-tags", **query)["items"]}


def stored(client, quantity, asset="T1"):
    """Return a signal's readings, oldest first, as milliseconds and value."""
    rows = []
    while items := get(client, "readings", asset=asset, quantity=quantity, limit=1000, offset=len(rows))[
        "items"
    ]:
        rows += items
    times = pl.Series([one["time"] for one in rows], dtype=pl.String).str.to_datetime(time_zone="UTC")
    return sorted(zip(times.dt.epoch("ms"), (one["value"] for one in rows), strict=True))


def stored_when(client, quantity, count, asset="T1"):
    """Wait for at least this many readings, and return all."""

    def has_enough():
        return get(client, "readings", asset=asset, quantity=quantity, limit=1)["total"] >= count

    eventually(has_enough, 200, 0.15)
    return stored(client, quantity, asset)
