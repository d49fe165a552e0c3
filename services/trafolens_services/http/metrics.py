"""Prometheus metrics."""

from collections.abc import Iterator
from typing import Protocol, runtime_checkable

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from trafolens_services.http.context import Context

_BUCKETS_S = (0.0005, 0.002, 0.01, 0.05, 0.25, 1, 5, 30)


@runtime_checkable
class _CountsItsInputs(Protocol):
    samples_seen: int
    samples_unlike_training: int


class Metrics:
    """The metrics of one app."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.registry = CollectorRegistry()
        self._latency = Histogram(
            "trafolens_request_seconds",
            "Time to answer a request.",
            ["method", "route", "status"],
            buckets=_BUCKETS_S,
            registry=self.registry,
        )
        self._series: dict[tuple[str, str, int], Histogram] = {}
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def observe(self, method: str, route: str, status: int, duration_s: float) -> None:
        """Count one request."""
        labels = (method, route, status)
        if (series := self._series.get(labels)) is None:
            series = self._series[labels] = self._latency.labels(*labels)
        series.observe(duration_s)

    def collect(self) -> Iterator[Metric]:
        """Report the models that are served, and how their inputs drift."""
        served = GaugeMetricFamily(
            "trafolens_model_info", "A model in use.", labels=["kind", "name", "version"]
        )
        refused = GaugeMetricFamily(
            "trafolens_model_refused", "1 while the promoted version is refused.", labels=["kind", "name"]
        )
        for status in self._context.statuses():
            served.add_metric([status.kind, status.name, status.version], 1)
            refused.add_metric([status.kind, status.name], float(status.refused is not None))
        seen = CounterMetricFamily("trafolens_inputs", "Inputs that a model judged.", labels=["kind", "name"])
        unfamiliar = CounterMetricFamily(
            "trafolens_unfamiliar_inputs", "Those unlike its training data.", labels=["kind", "name"]
        )
        for kind, name, predictor in self._context.predictors():
            if isinstance(predictor, _CountsItsInputs):
                seen.add_metric([kind, name], predictor.samples_seen)
                unfamiliar.add_metric([kind, name], predictor.samples_unlike_training)
        yield from (served, refused, seen, unfamiliar)
