"""What the transforms share: one stream of results and rejects, its counters and its filters."""

from collections.abc import Iterator
from typing import Any

from scenemill.progress import root_log_muted
from scenemill.schema.errors import Reject

with root_log_muted():
    import apache_beam as beam
    from apache_beam.metrics import Metrics
    from apache_beam.typehints import typehints

NAMESPACE = "scenemill"


def counted(stream: beam.PCollection, unit: str, kind: type) -> beam.PCollection:
    """Types a stream as `kind` or `Reject`, and counts them as `UNIT` and `UNIT rejected`."""
    return stream | "count" >> beam.Map(_count, unit).with_output_types(or_reject(kind))


def or_reject(*kinds: Any) -> Any:
    """Beam's type of a stream of these kinds and of rejects."""
    return typehints.Union[(*kinds, Reject)]


class DropRejects(beam.PTransform):
    """Keeps the results. Unlike `beam.Filter`, it narrows the stream's type to theirs."""

    def expand(self, stream: beam.PCollection) -> beam.PCollection:
        kinds = getattr(stream.element_type, "union_types", [stream.element_type or typehints.Any])
        results = [kind for kind in kinds if kind is not Reject] or [typehints.Any]
        return stream | beam.FlatMap(_keep, False).with_output_types(
            typehints.Union[tuple(results)]
        )


class KeepRejects(beam.PTransform):
    """Keeps the rejects."""

    def expand(self, stream: beam.PCollection) -> beam.PCollection:
        return stream | beam.FlatMap(_keep, True).with_output_types(Reject)


def _count(element: Any, unit: str) -> Any:
    Metrics.counter(NAMESPACE, f"{unit} rejected" if isinstance(element, Reject) else unit).inc()
    return element


def _keep(element: Any, rejects: bool) -> Iterator[Any]:
    if isinstance(element, Reject) == rejects:
        yield element
