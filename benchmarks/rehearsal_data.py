"""The rehearsal's load: a synthetic sample, brought to the size and variety of the real data."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import batched, chain, cycle, islice
from pathlib import Path
from random import Random
from typing import Any

import msgspec
import numpy as np

from scenemill.io.files import replacing
from scenemill.pipelines.engine.execution import Execution
from scenemill.schema.scene import Scene
from scenemill.schema.vocabulary import Vocabulary
from scenemill.sources.json_spans import split_records, stream_spans
from scenemill.sources.sample import catalog
from scenemill.sources.sample.dataset import write_sample
from scenemill.sources.sample.settings import SampleSettings
from scenemill.store.tables import ImageRecord

SAMPLE_IMAGES = 135_096  # four fifths of them are Visual Genome's 108,077
IMAGES = 148_854
QUESTIONS = {"train": 943_000, "val": 132_062, "testdev": 12_578, "test": 95_336}
MEAN_BOXES = 36

_OF_A_TEST_QUESTION = ("isBalanced", "question", "imageId")
_NOUNS = [word for noun in catalog.KINDS.items for word in (noun.singular, noun.plural)]
_COLORS = catalog.ATTRIBUTES["color"]
_RENAMED = re.compile(rf"\b(?:{'|'.join([*_NOUNS, *_COLORS, catalog.NEAR])})\b")
_VARIANTS = catalog.Zipf(range(300), exponent=1)

Entry = tuple[str, dict[str, Any]]


def write_load(folder: Path, scale: float) -> list[str]:
    """Writes what `folder` lacks. Returns the overrides that add it to a recipe of the sample."""
    images = round(SAMPLE_IMAGES * scale)
    settings = SampleSettings(images=images, objects=23, questions=10, seed=7)
    write_sample(folder / "sample", settings, Execution().workers)
    gqa, unasked = folder / "sample" / "gqa", folder / "unasked"
    _link_images(gqa / "images", unasked, round(IMAGES * scale) - images)
    counts = {split: round(count * scale) for split, count in QUESTIONS.items()}
    testdev = _questions(gqa, "testdev")
    sources = {
        "train": map(_reworded, _questions(gqa, "train")),
        "val": map(_reworded, _questions(gqa, "val")),
        "testdev": map(_reworded, _questions(gqa, "testdev")),
        # The sample has too few test questions, and testdev ones to spare.
        "test": map(
            _unlabelled, chain(_questions(gqa, "test"), islice(testdev, counts["testdev"], None))
        ),
    }
    overrides = [f"data.gqa.images={_toml_list(gqa / 'images', unasked)}"]
    for split, entries in sources.items():
        if not (path := folder / f"{split}.json").exists():
            _write_questions(path, islice(entries, counts[split]))
        overrides.append(f"data.gqa.{split}={_toml_list(path)}")
    return overrides


def generated_scenes(
    images: Iterable[ImageRecord], vocabulary: Vocabulary, fewest: int, most: int
) -> Iterator[Scene]:
    """`MEAN_BOXES` boxes on average, with peaked distributions that say nothing of the image."""
    random = np.random.default_rng(0)
    parts = []
    for labels in (vocabulary.classes, vocabulary.attributes):
        weights = np.exp(2.5 * random.standard_normal((8192, len(labels)), np.float32))
        parts.append(weights / weights.sum(1, keepdims=True))
    vectors = np.hstack(parts).astype(np.float16)
    for image in images:
        count = min(most, fewest + round(random.gamma(2, (MEAN_BOXES - fewest) / 2)))
        corners = np.sort(random.random((count, 2, 2)), axis=1) * (image.width, image.height)
        scores = np.sort(random.uniform(0.2, 1, count))[::-1]
        rows = vectors[random.integers(len(vectors), size=count)]
        yield Scene(image.image_id, image.width, image.height, corners.reshape(-1, 4), scores, rows)


def _link_images(source: Path, folder: Path, count: int) -> None:
    """GQA has images that no question is about. These are copies of held-out ones."""
    folder.mkdir(exist_ok=True)
    for index, path in enumerate(islice(cycle(sorted(source.glob("n*.jpg"))), count)):
        if not (link := folder / f"u{index}.jpg").exists():
            link.hardlink_to(path)


def _questions(gqa: Path, split: str) -> Iterator[Entry]:
    for span in stream_spans(gqa / "questions" / f"{split}_balanced_questions.json", "object"):
        for key, raw in split_records(*span).items():
            yield key, msgspec.json.decode(raw)


def _reworded(entry: Entry) -> Entry:
    """The sample asks about 18 names and 6 colors, and GQA about some 2,000 concepts."""
    question = entry[1]
    words = _words(_variant(question["imageId"]))
    places = [(question, "question"), (question, "answer")]
    for holder, key in places + [(step, "argument") for step in question["semantic"]]:
        holder[key] = _RENAMED.sub(lambda match: words[match[0]], holder[key])
    return entry


@cache
def _variant(image_id: str) -> int:
    return _VARIANTS.draw(Random(image_id))


@cache
def _words(variant: int) -> dict[str, str]:
    """Mostly labels from the tails of the graphs, so that the vocabulary has them."""
    modifiers, attributes = catalog.RARE_MODIFIERS.items, catalog.RARE_ATTRIBUTES.items
    colors = attributes[variant % 100 * len(_COLORS) :]
    return (
        {noun: f"{modifiers[variant % 72]} {noun}" for noun in _NOUNS}
        | dict(zip(_COLORS, colors, strict=False))
        | {catalog.NEAR: f"{attributes[variant]} {catalog.NEAR}"}
    )


def _unlabelled(entry: Entry) -> Entry:
    return entry[0], {key: entry[1][key] for key in _OF_A_TEST_QUESTION}


def _write_questions(path: Path, entries: Iterable[Entry]) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        for some in batched(entries, 100):
            file.write((b"," if file.tell() else b"{") + msgspec.json.encode(dict(some))[1:-1])
        file.write(b"}")


def _toml_list(*paths: Path) -> str:
    return msgspec.json.encode(list(map(str, paths))).decode()
