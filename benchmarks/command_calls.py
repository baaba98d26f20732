"""The documented Python calls, for commands.py: `python command_calls.py NAME ARGUMENT...`.

Each imports what it uses, so that its time is that of a user's script.
"""

import random
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any


def write_sample(images: str, seed: str) -> None:
    from scenemill.sources.sample.dataset import write_sample
    from scenemill.sources.sample.settings import SampleSettings

    write_sample(Path("out"), SampleSettings(images=int(images) // 5, seed=int(seed)))


def label_columns(run: str, labels: str) -> None:
    from scenemill.featurize.vocabulary import attribute_column, class_column, relation_column
    from scenemill.store.scenes import SceneStore

    vocabulary = SceneStore(f"{run}/outputs/scenes").vocabulary
    for label in Path(labels).read_text().splitlines():
        for column in (class_column, attribute_column, relation_column):
            column(vocabulary, label)


def convert(questions: str) -> None:
    from scenemill.featurize.vocabulary.lemmas import name_lemma
    from scenemill.parse.gqa import convert
    from scenemill.sources.gqa import read_questions

    for question in read_questions(Path(questions)):
        convert(question.semantic, name_lemma)


def scene_store(folder: str) -> None:
    from scenemill.store.scenes import SceneStore

    store = SceneStore(folder)
    for image_id in random.Random(0).sample(list(store), len(store)):
        store[image_id]


def example_dataset(run: str) -> None:
    from torch.utils.data import DataLoader

    from scenemill.train.reasoner.dataset import ExampleDataset, collate

    dataset = ExampleDataset(f"{run}/outputs/shards", f"{run}/outputs/scenes", "train")
    for _ in DataLoader(dataset, 256, shuffle=True, collate_fn=collate):
        pass


def extract(run: str, images: str) -> None:
    from scenemill.pipelines.extraction import extract

    extract(images, f"{run}/outputs/detector", "out")


def extract_scenes(run: str, images: str) -> None:
    from scenemill.pipelines.extraction import ExtractScenes

    _apply(ExtractScenes(f"{run}/outputs/detector"), Path(images).iterdir)


def parse(run: str) -> None:
    from scenemill.parse.seq2graph.parser import Parser

    Parser.load(Path(run, "outputs/parser")).parse([each.text for each in _testdev(run)])


def parse_questions(run: str) -> None:
    from scenemill.pipelines.parsing import ParseQuestions

    _apply(ParseQuestions(Path(run, "outputs/parser")), lambda: _testdev(run))


def write_questions(run: str) -> None:
    from scenemill.parse.generator.writer import QuestionWriter

    QuestionWriter.load(Path(run, "outputs/parser")).write([each.program for each in _testdev(run)])


def answer(run: str) -> None:
    answerer, store, programs, image_ids = _to_answer(run)
    answerer.answer(programs, image_ids, store)


def trace(run: str) -> None:
    answerer, store, programs, image_ids = _to_answer(run)
    answerer.trace(programs, [store[image_id] for image_id in image_ids])


def ask(run: str, image: str) -> None:
    from scenemill.pipelines.analysis.asking import ask

    ask(image, "Is there a cat?", run=run)


def _testdev(run: str) -> list[Any]:
    from scenemill.schema.question import ProgramQuestion
    from scenemill.store.dataset import Dataset

    programs = Dataset.open(Path(run, "outputs/programs"))
    return list(programs.records("questions/testdev", ProgramQuestion))


def _to_answer(run: str) -> tuple[Any, ...]:
    from scenemill.store.scenes import SceneStore
    from scenemill.train.reasoner.answering import Answerer

    programs, image_ids = zip(*((q.program, q.image_id) for q in _testdev(run)), strict=True)
    outputs = Path(run, "outputs")
    return Answerer(outputs / "reasoner"), SceneStore(outputs / "scenes"), programs, image_ids


def _apply(transform: Any, read: Callable[[], Iterable[Any]]) -> None:
    """Reads inside the pipeline: `beam.Create` would spend seconds on packing the elements."""
    import apache_beam as beam

    # Left to choose, Beam would first try to download Prism.
    with beam.Pipeline("FnApiRunner") as pipeline:
        pipeline | beam.Impulse() | beam.FlatMap(lambda _: read()) | transform


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
