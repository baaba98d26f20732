"""Writes the synthetic inputs of commands.py: `python command_inputs.py FOLDER IMAGES SEED`."""

import random
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from scenemill.schema.regions import BOXES, DETECTIONS, FEATURES, Regions
from scenemill.sources.features.tsv import write_tsv
from scenemill.sources.gqa.predictions import write_predictions
from scenemill.sources.sample.dataset import write_sample
from scenemill.sources.sample.settings import SampleSettings

BOX_COUNT, FEATURE_SIZE, LISTED_LABELS = 36, 128, 50
LABELS_PER_IMAGE = 14
FILLERS = ("then", "please", "exactly", "really", "now", "again", "roughly", "anyway")
Records = dict[str, dict[str, Any]]


def write_inputs(folder: Path, images: int, seed: int) -> None:
    """A sample, and the files that commands take besides."""
    write_sample(folder / "data", SampleSettings(images=images, seed=seed))
    gqa, repeats = folder / "data" / "gqa", Counter[str]()
    for split in ("test", "testdev", "val", "train"):
        path = gqa / "questions" / f"{split}_balanced_questions.json"
        questions = msgspec.json.decode(path.read_bytes())
        make_distinct(questions, repeats)
        path.write_bytes(msgspec.json.encode(questions))
        (folder / f"{split}.json").hardlink_to(path)
    (folder / "graphs.json").hardlink_to(gqa / "sceneGraphs" / "train_sceneGraphs.json")
    write_scoring_files(folder, questions, seed)
    write_labels(folder / "labels.txt", questions, LABELS_PER_IMAGE * images, seed)
    paths = sorted((gqa / "images").iterdir())
    write_photos(folder, paths[::5])
    write_features(folder, [path.stem for path in paths], seed)


def make_distinct(questions: Records, repeats: Counter[str]) -> None:
    """The parser works a text out once, so each repeat gets its number in filler words."""
    for question in questions.values():
        text = question["question"]
        digits = np.base_repr(repeats[text], len(FILLERS)).lstrip("0")
        words = [text.removesuffix("?"), *(FILLERS[int(digit)] for digit in digits)]
        question["question"] = " ".join(words) + "?"
        repeats[text] += 1


def write_scoring_files(folder: Path, questions: Records, seed: int) -> None:
    """Two sets of noisy predictions, choices and attention maps."""
    generator = random.Random(seed)
    answers = [question["answer"] for question in questions.values()]
    for name in ("predictions", "base"):
        noisy = [generator.choice((answer, generator.choice(answers))) for answer in answers]
        write_predictions(folder / f"{name}.json", zip(questions, noisy, strict=True))
    valid = {key: generator.choices(answers, k=8) for key in questions}
    choices = {key: {"valid": some, "plausible": some[:3]} for key, some in valid.items()}
    (folder / "choices.json").write_bytes(msgspec.json.encode(choices))
    rng = np.random.default_rng(seed)
    maps = [{"questionId": key, "attention": rng.random((7, 7)).round(3).tolist()} for key in valid]
    (folder / "attentions.json").write_bytes(msgspec.json.encode(maps))


def write_labels(path: Path, questions: Records, count: int, seed: int) -> None:
    """Three words each, so that few repeat: lemmas are remembered."""
    generator = random.Random(seed)
    words = sorted({word for each in questions.values() for word in each["question"][:-1].split()})
    path.write_text("".join(" ".join(generator.sample(words, 3)) + "\n" for _ in range(count)))


def write_photos(folder: Path, images: list[Path]) -> None:
    """In a folder, in a zip, and one alone."""
    (photos := folder / "photos").mkdir()
    for image in images:
        (photos / image.name).hardlink_to(image)
    shutil.make_archive(str(photos), "zip", photos)
    (folder / "photo.jpg").hardlink_to(images[0])


def write_features(folder: Path, image_ids: list[str], seed: int) -> None:
    """LXMERT's layout, and the lists that its detections refer to."""
    rng = np.random.default_rng(seed)

    def rows() -> Iterator[Regions]:
        for image_id in image_ids:
            labels = rng.integers(0, LISTED_LABELS, BOX_COUNT), rng.random(BOX_COUNT)
            arrays = dict(zip(DETECTIONS, labels * 2, strict=True))
            arrays[BOXES] = np.sort(256 * rng.random((BOX_COUNT, 4)))
            arrays[FEATURES] = rng.random((BOX_COUNT, FEATURE_SIZE), np.float32)
            yield Regions(image_id, 256, 256, arrays)

    with (folder / "features.tsv").open("wb") as file:
        write_tsv(file, rows(), "lxmert", "\n")
    (folder / "lists").mkdir()
    for kind in ("objects", "attributes"):
        names = "".join(f"{kind[0]}{number}\n" for number in range(LISTED_LABELS))
        (folder / "lists" / f"{kind}_vocab.txt").write_text(names)


if __name__ == "__main__":
    write_inputs(Path(sys.argv[1]), *map(int, sys.argv[2:]))
