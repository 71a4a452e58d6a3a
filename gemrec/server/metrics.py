"""What Prometheus can read of one replica. No label takes a value from a request."""

from collections import defaultdict
from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Histogram, Info, ProcessCollector

from gemrec.server.state.log import Screen

_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_SIZES = (1, 2, 4, 8, 16, 32, 64)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._requests = self._counter("requests", "Answers", "route", "status")
        self._seconds = self._histogram("request_seconds", "Time to answer", _SECONDS, "route")
        self._batch = self._histogram("batch_size", "Screens in one pass of the model", _SIZES)
        self._positions = self._counter("positions", "Positions served", "business")
        self._predicted = self._counter("predicted_clicks", "Expected clicks", "business")
        self.events = self._counter("events", "Events received", "type", "status")
        self.charged = self._counter("charged", "Money billed, in units")
        self.failures = self._counter("failures", "Background work that failed", "work")
        self.model = Info("gemrec_model", "What is being served", registry=self.registry)

    def answered(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def served(self, screens: Sequence[Screen]) -> None:
        self._batch.observe(len(screens))
        predicted = defaultdict(list)
        for screen in screens:
            for exposure in screen["exposures"]:
                predicted[exposure["business"]].append(exposure["predicted"])
        for business, chances in predicted.items():
            self._positions.labels(business).inc(len(chances))
            self._predicted.labels(business).inc(sum(chances))

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(name, meaning, labels, "gemrec", registry=self.registry)

    def _histogram(
        self, name: str, meaning: str, buckets: tuple[float, ...], *labels: str
    ) -> Histogram:
        return Histogram(name, meaning, labels, "gemrec", registry=self.registry, buckets=buckets)
