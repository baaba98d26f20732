"""The scene store: reading against GQA's HDF5 layout, opening, and import against a plain script.

python benchmarks/store.py --json
"""

import argparse
import json
import os
import random
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import batched, cycle, islice
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from measuring import processor, report, time_command

from scenemill.featurize.vocabulary import build_vocabulary
from scenemill.featurize.vocabulary.settings import VocabularySettings
from scenemill.pipelines.features.exporting import export_store
from scenemill.schema.regions import BOXES, DETECTIONS, FEATURES, Regions
from scenemill.schema.scene import Scene
from scenemill.sources.features.source import PART_BYTES
from scenemill.sources.features.tsv import write_tsv
from scenemill.store.dataset import Dataset
from scenemill.store.scenes import SceneStore
from scenemill.store.scenes.writing import describe_store, write_scenes
from scenemill.store.shards import ShardWriter, shard_name

BOX_COUNT, SIZE = 36, 2048
GQA_IMAGES = 148_854
READ_IMAGES = 2000
ROUNDS = 3


def synthetic_images(count: int) -> Iterator[Regions]:
    """Rows like LXMERT's. The arrays repeat, which no reader here can profit from."""
    rng = np.random.default_rng(0)
    pool = []
    for _ in range(64):
        ids, scores = rng.integers(0, 400, BOX_COUNT), rng.random(BOX_COUNT, np.float32)
        features = rng.standard_normal((BOX_COUNT, SIZE), np.float32).clip(0)
        corners = np.sort(480 * rng.random((BOX_COUNT, 2, 2), np.float32), axis=1)
        arrays = {BOXES: corners.reshape(-1, 4), FEATURES: features}
        pool.append(
            Regions("", 640, 480, arrays | dict(zip(DETECTIONS, (ids, scores) * 2, strict=True)))
        )
    for number, image in enumerate(islice(cycle(pool), count)):
        yield replace(image, image_id=str(2_300_000 + number))


def write_source(path: Path, images: int) -> Path:
    """A synthetic TSV."""
    with path.open("wb") as file:
        write_tsv(file, synthetic_images(images), "lxmert", "\n")
    return path


def import_command(source: Path, out: Path) -> list[str | Path]:
    """As a user types it."""
    return [Path(sys.executable).with_name("scenemill"), "import", source, "--out", out]


def time_import(folder: Path, images: int) -> dict[str, Any]:
    """Whole commands, their start included, each with nothing of the other's left to write."""
    source, out = write_source(folder / "features.tsv", images), folder / "out"
    script = Path(__file__).with_name("plain_import.py")
    commands = {
        "baseline": [sys.executable, script, source, out / "plain.h5", str(images)],
        "ours": import_command(source, out),
    }
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            out.mkdir()
            os.sync()
            runs[name].append(time_command(command)[0])
            shutil.rmtree(out)
    seconds = {name: [run["seconds"] for run in each] for name, each in runs.items()}
    rates = {name: images / np.median(each) for name, each in seconds.items()}
    result = compared(rates["ours"], rates["baseline"]) | {"seconds": seconds}
    result["peak_mb"] = {name: max(run["peak_mb"] for run in each) for name, each in runs.items()}
    result["source_mb"] = source.stat().st_size >> 20
    source.unlink()
    return result


def time_reading(folder: Path) -> dict[str, Any]:
    """The same float32 features from both, and the baseline's files are opened beforehand."""
    time_command(import_command(write_source(folder / "few.tsv", READ_IMAGES), folder / "store"))
    export_store(folder / "store", "gqa", folder / "gqa")
    store = SceneStore(folder / "store")
    index = json.loads((folder / "gqa" / "gqa_objects_info.json").read_text())
    ids = random.Random(0).sample(list(index), len(index))
    with ExitStack() as stack:
        files = [
            stack.enter_context(h5py.File(folder / "gqa" / f"gqa_objects_{number}.h5"))
            for number in range(16)
        ]
        held = [{name: file[name] for name in file} for file in files]

        def reader(groups: Sequence[Any]) -> Callable[[str], tuple[np.ndarray, np.ndarray]]:
            def read(image_id: str) -> tuple[np.ndarray, np.ndarray]:
                entry = index[image_id]
                group, place = groups[entry["file"]], np.s_[entry["idx"], : entry["objectsNum"]]
                return group["features"][place], group["bboxes"][place]

            return read

        for image_id in ids:
            scene = store[image_id]
            np.testing.assert_equal(reader(held)(image_id), (scene.vectors, scene.boxes))
        tuned = rate(reader(held), ids)
        held.clear()
        ours, baseline = rate(store.__getitem__, ids), rate(reader(files), ids)
    return compared(ours, baseline) | {"against_datasets_held_open": compared(ours, tuned)}


def rate(read: Callable[[str], object], ids: Sequence[str]) -> float:
    """Images a second, from the page cache."""
    seconds = []
    for _ in range(3 * ROUNDS):
        started = time.perf_counter()
        for image_id in ids:
            read(image_id)
        seconds.append(time.perf_counter() - started)
    return len(ids) / float(np.median(seconds))


def time_opening(folder: Path) -> dict[str, Any]:
    """As many images and shards as an import of GQA's features, with tiny vectors."""
    per_shard = PART_BYTES // (BOX_COUNT * SIZE * 4 * 4 // 3)
    arrays = (np.zeros((1, 4)), np.ones(1), np.ones((1, 4)))
    for index, numbers in enumerate(batched(range(GQA_IMAGES), per_shard)):
        with ShardWriter(folder, shard_name(index)) as writer:
            write_scenes(writer, [Scene(str(n), 640, 480, *arrays) for n in numbers], False)
    describe_store(folder, "visual", 4, None)
    Dataset.seal(folder, {}, 0)
    started = time.perf_counter()
    store = SceneStore(folder)
    store["77777"]
    seconds = round(time.perf_counter() - started, 3)
    return {"images": len(store), "shards": index + 1, "seconds": seconds}


def measure_top_k(folder: Path) -> dict[str, float]:
    """How many times smaller the top-10 form is, at the published size, on peaked distributions."""
    labels = {f"label{number}": 1 for number in range(2000)}
    vocabulary = build_vocabulary(labels, labels, {}, VocabularySettings())
    rng, scenes = np.random.default_rng(0), []
    for number in range(256):
        boxes, scores = rng.random((BOX_COUNT, 4)), rng.random(BOX_COUNT)
        parts = [rng.dirichlet(np.full(size, 0.01), BOX_COUNT) for size in (1313, 622)]
        scenes.append(Scene(str(number), 640, 480, boxes, scores, np.hstack(parts)))
    sizes = []
    for top_k in (None, 10):
        writer = ShardWriter(folder, f"top-{top_k}")
        write_scenes(writer, scenes, True, vocabulary, top_k)
        hdf5, parquet = (file.size for file in writer.finish().files.values())
        sizes.append(np.array([hdf5, hdf5 + parquet]))
    return dict(zip(("hdf5", "with_parquet"), (sizes[0] / sizes[1]).round(1).tolist(), strict=True))


def compared(ours: float, baseline: float) -> dict[str, Any]:
    """Two rates and their ratio."""
    return {"ours": round(ours), "baseline": round(baseline), "ratio": round(ours / baseline, 2)}


def main() -> None:
    """The top-level figures are those of reading."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=10_000, help="to import; 0.7 MB of disk each")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        imports = time_import(folder, options.images)
        result = time_reading(folder) | {"import": imports, "open": time_opening(folder / "many")}
        result["top_10_smaller"] = measure_top_k(folder / "top")
    report(result | {"unit": "images a second", "processor": processor()}, options.json)


if __name__ == "__main__":
    main()
