"""Writes a sample: workers make runs of images, and their records are appended in order."""

import shutil
import signal
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from multiprocessing import Pool
from os import PathLike
from pathlib import Path
from random import Random
from typing import NamedTuple

import msgspec

from scenemill.io.paths import is_remote
from scenemill.progress import progress_bar
from scenemill.schema.errors import InputError
from scenemill.sources.lines import read_text
from scenemill.sources.sample import genome_records, gqa_records
from scenemill.sources.sample.drawing import draw, to_jpeg
from scenemill.sources.sample.questions.mix import ask
from scenemill.sources.sample.settings import SampleSettings
from scenemill.sources.sample.world import World, make_world

GENOME, GQA = "visual-genome", "gqa"
DESCRIPTION = "sample.json"
UNFINISHED = "sample.json.unfinished"
GENERATOR_VERSION = 1
"""Raise it when the same settings come to give other files."""
_RUN_LENGTH = 100


class SampleDescription(msgspec.Struct, frozen=True):
    """The content of sample.json. `counts` are of images, and of objects and questions in GQA."""

    note: str
    generator_version: int
    settings: dict[str, int | float]
    counts: dict[str, int]


class _Run(NamedTuple):
    """What a run of images adds to each JSON file, without the brackets."""

    members: dict[str, bytes]
    counts: Counter[str]


def write_sample(
    folder: str | PathLike[str], settings: SampleSettings, workers: int = 1
) -> SampleDescription:
    """Fills an empty or new folder. Does nothing if it holds this very sample already.

    The files do not depend on `workers`. More than one are forked, which a process that has
    threads cannot do safely.
    """
    if is_remote(folder):
        raise InputError(
            f"{folder}: a sample is written to a local disk only; upload it from there"
        )
    folder = Path(folder)
    if finished := _finished(folder, settings):
        return finished
    _prepare(folder)
    counts = _write_files(folder, settings, workers)
    note = "Synthetic data, drawn by scenemill sample. None of it is Visual Genome's or GQA's."
    description = SampleDescription(note, GENERATOR_VERSION, settings.model_dump(), counts)
    (folder / UNFINISHED).write_bytes(msgspec.json.format(msgspec.json.encode(description)))
    (folder / UNFINISHED).rename(folder / DESCRIPTION)
    return description


def _finished(folder: Path, settings: SampleSettings) -> SampleDescription | None:
    path = folder / DESCRIPTION
    if not path.is_file():
        return None
    try:
        found = msgspec.json.decode(read_text(path), type=SampleDescription)
    except ValueError as error:
        raise InputError(f"{path}: does not describe a sample: {error}") from error
    if (found.generator_version, found.settings) != (GENERATOR_VERSION, settings.model_dump()):
        raise InputError(
            f"{folder}: holds another sample (generator version {found.generator_version}, "
            f"{found.settings}); delete it, or name a new folder"
        )
    return found


def _prepare(folder: Path) -> None:
    """Clears what an interrupted run left, and nothing else."""
    if folder.is_file():
        raise InputError(f"{folder}: a file; name a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    present = {path.name for path in folder.iterdir()}
    ours = {GENOME, GQA, UNFINISHED} if UNFINISHED in present else set()
    if others := present - ours:
        raise InputError(f"{folder}: is not empty (it holds {min(others)}); name a new folder")
    (folder / UNFINISHED).touch()
    for name in present & {GENOME, GQA}:
        shutil.rmtree(folder / name)
    for name in genome_records.IMAGE_FOLDERS:
        (folder / GENOME / name).mkdir(parents=True)
    for name in ("images", "sceneGraphs", "questions"):
        (folder / GQA / name).mkdir(parents=True)


def _write_files(folder: Path, settings: SampleSettings, workers: int) -> dict[str, int]:
    for name, groups in genome_records.ALIASES.items():
        lines = "".join(",".join(group) + "\n" for group in groups)
        (folder / GENOME / name).write_text(lines, encoding="utf-8")
    counts: Counter[str] = Counter()
    closings: dict[str, bytes] = {}
    with ExitStack() as stack:
        runs = _runs(folder, settings, workers, stack)
        show = stack.enter_context(progress_bar("sample", settings.images))
        for run in runs:
            for name, members in run.members.items():
                opening, closing = (b"[", b"]") if name.startswith(GENOME) else (b"{", b"}")
                _append(folder / name, (b"," if name in closings else opening) + members)
                closings[name] = closing
            counts.update(run.counts)
            show(counts["images"])
    for name, closing in closings.items():
        _append(folder / name, closing)
    return dict(counts)


def _append(path: Path, data: bytes) -> None:
    with path.open("ab") as file:
        file.write(data)


def _runs(folder: Path, settings: SampleSettings, workers: int, stack: ExitStack) -> Iterator[_Run]:
    starts = range(0, settings.images, _RUN_LENGTH)
    make = partial(_make_run, folder, settings)
    if (workers := min(workers, len(starts))) == 1:
        return map(make, starts)
    # Ctrl-C is the parent's to handle; leaving the stack then ends the workers.
    pool = Pool(workers, signal.signal, (signal.SIGINT, signal.SIG_IGN))
    return stack.enter_context(pool).imap(make, starts)


def _make_run(folder: Path, settings: SampleSettings, start: int) -> _Run:
    members: dict[str, list[bytes]] = defaultdict(list)
    counts: Counter[str] = Counter()
    for index in range(start, min(start + _RUN_LENGTH, settings.images)):
        # A stream for each part, so that more questions do not change the annotations.
        scene, mess, talk = (Random(f"{settings.seed} {index} {part}") for part in range(3))
        world = make_world(index, settings, scene)
        _save_image(folder, world)
        questions = gqa_records.questions(world, ask(world, settings.questions, talk))
        keyed = {f"questions/{world.split}_balanced_questions.json": questions}
        counts.update({"images": 1, "questions": len(questions)})
        if world.annotated:
            graph = gqa_records.scene_graph(world)
            keyed[f"sceneGraphs/{world.split}_sceneGraphs.json"] = {world.image_id: graph}
            counts.update({"scene_graphs": 1, "objects": len(graph["objects"])})
            for name, record in genome_records.records(world, mess).items():
                members[f"{GENOME}/{name}"].append(msgspec.json.encode(record))
        for name, entries in keyed.items():
            if entries:
                members[f"{GQA}/{name}"].append(msgspec.json.encode(entries)[1:-1])
    return _Run({name: b",".join(parts) for name, parts in members.items()}, counts)


def _save_image(folder: Path, world: World) -> None:
    name = f"{world.image_id}.jpg"
    path = folder / GQA / "images" / name
    path.write_bytes(to_jpeg(draw(world)))
    if world.annotated:
        twin = folder / GENOME / genome_records.image_folder(world) / name
        try:
            twin.hardlink_to(path)
        except OSError:  # some file systems have no hard links
            shutil.copyfile(path, twin)
