"""Reads a scene store into a pipeline, and writes a pipeline's scenes to one."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from operator import itemgetter
from pathlib import Path
from typing import Any, Self

from scenemill.io.files import read_json
from scenemill.io.paths import Location, Stamp, as_path, stamp_from
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.extraction.merging import add_shards
from scenemill.pipelines.transforms.streams import beam, counted, or_reject
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.scene import Scene
from scenemill.schema.vocabulary import Vocabulary
from scenemill.store.dataset import MANIFEST, Figures
from scenemill.store.ownership import keep_origin, own_folder
from scenemill.store.provenance import DETECTOR, Provenance, SceneLayout, require_layout
from scenemill.store.scenes import LAYOUT, PARQUET, SceneStore
from scenemill.store.scenes.growing import store_origin
from scenemill.store.scenes.stored_shard import StoredShard
from scenemill.store.scenes.symbols import TOP_VALUES
from scenemill.store.scenes.writing import describe_store, write_results
from scenemill.store.shards import (
    SCRATCH,
    Receipt,
    ShardWriter,
    finished_shards,
    receipt_path,
    shard_name,
)


@dataclass(frozen=True)
class StoreForm:
    """What a stream's scenes are, and how a store keeps them."""

    layout: SceneLayout
    vocabulary: Vocabulary | None
    labelled: bool
    parquet: bool
    top_k: int | None
    images_per_shard: int = 1024

    @classmethod
    def of(cls, store: SceneStore) -> Self:
        """That of a store's own scenes."""
        vocabulary, [kept] = store.layout.vocabulary, store.shapes.get(TOP_VALUES, [0])
        labels = store.vocabulary if vocabulary else None
        # A short list of labels has fewer than k entries, and the other list then has the rest.
        fewest = min(len(labels.classes), len(labels.attributes)) if labels else kept
        top_k = max(kept // 2, kept - fewest) or None
        return cls(
            store.recorded_layout, labels, store.labelled, bool(store.dataset.rows(PARQUET)), top_k
        )

    @property
    def provenance(self) -> Provenance:
        """As a store that may grow records it."""
        return {DETECTOR: ""} | (self.layout.provenance or {})

    def describe(self, folder: Path) -> None:
        """Writes the description of a store of such scenes."""
        kind, size = self.layout.kind, self.layout.size
        describe_store(folder, kind, size, self.vocabulary, self.labelled, self.provenance)


class ReadScenes(beam.PTransform):
    """Each `Scene` of a store, and each of its `Reject`s. A shard is checked as it is read."""

    def __init__(self, store: Location) -> None:
        super().__init__()
        opened = SceneStore(store)
        self.form = StoreForm.of(opened)
        self._shards = StoredShard.all_in(opened.folder, opened.dataset.manifest.files)

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        shards = begin | beam.Create(self._shards)
        return counted(shards | beam.FlatMap(_read_shard), "scenes", Scene)


@beam.typehints.with_input_types(or_reject(Scene))
class WriteScenes(beam.PTransform):
    """Writes `Scene`s and `Reject`s to a store, new or existing, as `extract` would.

    It gives one element when the store is sealed: its figures.

    Args:
        store: a new folder, or a store of the same detector and settings.
        like: a store whose kind of scenes these are. It is needed only if they do not come from
            an `ExtractScenes` or a `ReadScenes` earlier in the pipeline.
        force: replaces the scenes of known ids whose images have changed.
    """

    def __init__(self, store: Location, like: Location | None = None, force: bool = False) -> None:
        super().__init__()
        self._folder, self._force = as_path(store).absolute(), force
        self._like = StoreForm.of(SceneStore(like)) if like else None

    def expand(self, results: beam.PCollection) -> beam.PCollection:
        form = self._like or _upstream_form(results)
        staged = self._claim(form)
        size = form.images_per_shard
        shards = results | beam.BatchElements(size, size) | beam.Map(_write_shard, form, staged)
        # So that a stream without elements is sealed too.
        nothing = results.pipeline | "at least once" >> beam.Create([("", None)])
        together = (shards, nothing) | beam.Flatten() | beam.GroupByKey()
        return together | beam.Map(_seal, form, self._folder, self._force)

    def _claim(self, form: StoreForm) -> Path:
        """Returns a place for shards. A folder that cannot take them is refused before any work."""
        folder, origin = self._folder, store_origin(self._folder, form.provenance)
        with own_folder(folder, {origin.file: origin.kind}):
            keep_origin(folder, origin)
            if finished_shards(folder):
                found = read_json(folder / LAYOUT, SceneLayout)
                require_layout(form.layout, "WriteScenes", found, str(folder))
            form.describe(staged := folder / SCRATCH / uuid.uuid4().hex)
        return staged


def _upstream_form(stream: beam.PCollection) -> StoreForm:
    """That of the nearest transforms that make scenes."""
    forms, pending, seen = [], [stream.producer], set()
    while pending:
        if (step := pending.pop()) is None or id(step) in seen:
            continue
        seen.add(id(step))
        outer = step
        while outer and not isinstance(getattr(outer.transform, "form", None), StoreForm):
            outer = outer.parent
        if outer:
            forms.append(outer.transform.form)
        else:
            pending += [getattr(each, "producer", None) for each in step.inputs]
    if not forms:
        raise InputError("WriteScenes: cannot tell what made these scenes; name a store as `like`")
    if any(form.layout != forms[0].layout for form in forms):
        raise InputError("WriteScenes: these scenes come from different detectors or settings")
    return forms[0]


def _read_shard(shard: StoredShard) -> Iterator[Any]:
    store, sources = (
        _open(shard.folder, stamp_from((shard.folder / MANIFEST).stat())),
        shard.sources(),
    )
    for image_id in shard.scene_ids():
        yield replace(store[image_id], source=sources.get(image_id))
    yield from shard.rejects()


@lru_cache(maxsize=2)
def _open(folder: Path, _version: Stamp) -> SceneStore:
    return SceneStore(folder, verify=True)


def _write_shard(results: list[Any], form: StoreForm, staged: Path) -> tuple[str, Any]:
    """A retry writes a shard of another name, and only those that are passed on count."""
    scenes: dict[str, Scene] = {}
    for scene in (each for each in results if not isinstance(each, Reject)):
        if scene.vectors.shape != (len(scene.boxes), form.layout.size):
            cause = (
                f"has vectors of the shape {scene.vectors.shape}, not (boxes, {form.layout.size})"
            )
            raise InputError(f"WriteScenes: the scene {scene.image_id!r} {cause}")
        first = scenes.setdefault(scene.image_id, scene)
        if first is not scene and not (scene.source and scene.source == first.source):
            raise InputError(f"WriteScenes: two images have the id {scene.image_id!r}")
    rejects = {each for each in results if isinstance(each, Reject) and each.record not in scenes}
    sources = [scene.source for scene in scenes.values() if scene.source]
    labels, visual = form.vocabulary if form.labelled else None, form.layout.kind == "visual"
    writer = ShardWriter(staged, shard_name(uuid.uuid4().int >> 64))
    with writer:
        options = form.parquet, labels, form.top_k, visual, bool(form.layout.detector)
        write_results(writer, [*scenes.values(), *rejects], sources, *options)
    files = read_json(receipt_path(staged, writer.shard), Receipt).files
    return "", (min(scenes, default=""), StoredShard.all_in(staged, files)[0])


def _seal(written: Any, form: StoreForm, folder: Path, force: bool) -> Figures:
    shards = [shard for _, shard in sorted(filter(None, written[1]), key=itemgetter(0))]
    describe = partial(form.describe, folder)
    return add_shards(shards, folder, form.provenance, describe, Execution(1), force)
