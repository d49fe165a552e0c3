"""The connector service. It has no routes of its own: the fleet's set its sources and outputs."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from fastapi import APIRouter
from prometheus_client import CollectorRegistry
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from sqlalchemy import Engine

from trafolens.dga.model.kind import KIND as DGA
from trafolens.fleet.connectors.setup.outputs import list_outputs
from trafolens.fleet.connectors.setup.sources import list_sources
from trafolens.fleet.connectors.supervisor import Supervisor
from trafolens.oltc.model.kind import KIND as OLTC
from trafolens.store.database import DOWN_OR_BUSY
from trafolens.thermal.model.kind import KIND as THERMAL
from trafolens_services.http.service import Service
from trafolens_services.http.stateful import Backend

_UP = ("connected", "passive")


class _LinkMetrics:
    """Read from the database, so that every replica gives the same."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def collect(self) -> Iterator[Metric]:
        up = GaugeMetricFamily(
            "trafolens_source_up", "1 while an enabled source is connected.", labels=["source"]
        )
        last = GaugeMetricFamily(
            "trafolens_source_last_value_timestamp_seconds",
            "The time of its newest good value.",
            labels=["source"],
        )
        values = CounterMetricFamily(
            "trafolens_source_values", "Values that it gave.", labels=["source", "outcome"]
        )
        tags = GaugeMetricFamily("trafolens_source_tags", "Its tags.", labels=["source", "state"])
        served = GaugeMetricFamily(
            "trafolens_output_up", "1 while an enabled output works.", labels=["protocol"]
        )
        with suppress(*DOWN_OR_BUSY):
            now = datetime.now(UTC)
            for source in (one for one in list_sources(self._engine, now).items if one.enabled):
                up.add_metric([source.name], source.state in _UP)
                if source.last_time:
                    last.add_metric([source.name], source.last_time.timestamp())
                values.add_metric([source.name, "stored"], source.values_stored)
                values.add_metric([source.name, "rejected"], source.values_rejected)
                tags.add_metric([source.name, "sound"], source.tag_count - source.tags_failing)
                tags.add_metric([source.name, "failing"], source.tags_failing)
                tags.add_metric([source.name, "unmapped"], source.unmapped_count)
            for output in (one for one in list_outputs(self._engine, now).items if one.enabled):
                served.add_metric([output.protocol], output.state in _UP)
            yield from (up, last, values, tags, served)


@contextmanager
def _connecting(backend: Backend, metrics: CollectorRegistry) -> Iterator[None]:
    metrics.register(_LinkMetrics(backend.engine))
    context = backend.context
    with Supervisor(backend.engine, context.models, context.settings.connector_dir, backend.holder).running():
        yield


SERVICE = Service(
    "connector",
    "Read the sources, and give points to the outputs, that are set under fleet.",
    APIRouter(),
    kinds=[DGA, OLTC, THERMAL],
    stateful=True,
    background=_connecting,
)
