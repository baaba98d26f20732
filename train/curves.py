"""A training's curves as TensorBoard logs."""

from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from scenemill.io.files import replacing
from scenemill.train.checkpoint import History

TENSORBOARD = "tensorboard"
STEPS_PER_FILE = 500


def write_curves(folder: Path, history: History) -> None:
    """Writes the file that holds the latest steps.

    Files are written whole and hold no clock times, so a resumed training leaves the same bytes.
    """
    start = (history.step - 1) // STEPS_PER_FILE * STEPS_PER_FILE
    curves = {"loss": history.losses, "validation": history.scores}
    points = [(step, tag, y) for tag, curve in curves.items() for step, y in curve if step > start]
    path = folder / TENSORBOARD / f"events.out.tfevents.{start:09d}"
    with replacing(path) as temporary, temporary.open("wb") as file:
        records = RecordWriter(file)
        for step, tag, value in sorted(points):
            summary = Summary(value=[Summary.Value(tag=tag, simple_value=value)])
            records.write(Event(step=step, summary=summary).SerializeToString())
