"""`scenemill merge`: the scenes of several stores in one."""

from collections.abc import Callable, Sequence
from pathlib import Path

from scenemill.io.files import read_json
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.engine.jobs import ShardedJob, Shards
from scenemill.schema.counts import REJECTS
from scenemill.schema.errors import InputError
from scenemill.store.dataset import MANIFEST, Dataset, Figures
from scenemill.store.ownership import Inputs
from scenemill.store.provenance import (
    DETECTOR,
    Provenance,
    SceneLayout,
    describe_origin,
    differences,
)
from scenemill.store.scenes import LAYOUT, SceneStore
from scenemill.store.scenes.growing import store_origin
from scenemill.store.scenes.stored_shard import StoredShard
from scenemill.store.scenes.union import Union
from scenemill.store.scenes.writing import describe_store
from scenemill.store.shards import finished_shards

_BYTES_A_SECOND = 400 << 20  # copied and checked twice, on one core


def merge_stores(
    folders: Sequence[Path], out: Path, execution: Execution, force: bool = False
) -> Figures:
    """Copies the stores' scenes and rejects into `out`, which may be a store already.

    Raises InputError for stores of different detectors or settings, and for an id that has two
    different scenes, unless `force` lets the later one replace the other.
    """
    if not (stores := list(map(SceneStore, folders))):
        raise InputError("name at least one store to merge")
    first = next(filter(None, stores), stores[0])  # an empty one does not show its arrays
    for store in (*stores, *([SceneStore(out)] if _is_whole_store(out) else [])):
        _require_alike(store, first)
    layout, labelled = first.recorded_layout, all(store.labelled for store in stores)
    provenance = {DETECTOR: ""} | (layout.provenance or {})
    vocabulary = first.vocabulary if layout.vocabulary else None

    def describe() -> None:
        describe_store(out, layout.kind, layout.size, vocabulary, labelled, provenance)

    shards = [
        s for one in stores for s in StoredShard.all_in(one.folder, one.dataset.manifest.files)
    ]
    return add_shards(shards, out, provenance, describe, execution, force, folders)


def add_shards(
    shards: Sequence[StoredShard],
    out: Path,
    provenance: Provenance,
    describe: Callable[[], None],
    execution: Execution,
    force: bool,
    inputs: Inputs = (),
) -> Figures:
    """Copies shards into the store `out`, and seals it. A new store is first `describe`d."""
    union: Union

    def split() -> Shards:
        nonlocal union
        if not finished_shards(out):
            describe()
        union = Union(out, shards, force)
        return Shards(
            "merge", out, union.tasks, sum(each.size for each in shards) / _BYTES_A_SECOND
        )

    job = ShardedJob(
        split, lambda _: union.store.finish(), store_origin(out, provenance), [*inputs]
    )
    manifest = job.run(out, execution).manifest
    return manifest.figures | {
        "added": union.added,
        "there already": union.repeated,
        "rejected": manifest.rows.get(REJECTS, 0),
        "origin": describe_origin(read_json(out / LAYOUT, SceneLayout), manifest.rows),
    }


def _is_whole_store(folder: Path) -> bool:
    described = all((folder / name).is_file() for name in (LAYOUT, MANIFEST))
    return described and not Dataset.open(folder).missing_files()


def _require_alike(store: SceneStore, first: SceneStore) -> None:
    found, wanted = store.recorded_layout, first.recorded_layout
    if bool(found.detector) != bool(wanted.detector):
        changed = [f"origin, which is {found.origin} and {wanted.origin}"]
    elif found.detector:
        changed = differences(found.provenance or {}, wanted.provenance or {})
    else:  # only the files can tell
        fields = ("kind", "size", "vocabulary")
        changed = [name for name in fields if getattr(found, name) != getattr(wanted, name)]
        changed += ["their arrays"] * bool(store and store.shapes != first.shapes)
    if found.kind == wanted.kind == "gold":
        relations = {each.vocabulary.relations.names for each in (store, first)}
        changed += ["their relations"] * (len(relations) > 1)
    if changed:
        raise InputError(f"{store.folder} and {first.folder} differ in {', '.join(changed)}")
