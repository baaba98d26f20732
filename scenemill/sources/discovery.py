"""Finds the files of Visual Genome and GQA in folders and zips, as they were downloaded."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from scenemill.io.paths import as_path, folder_entries
from scenemill.schema.errors import InputError
from scenemill.schema.question import SPLITS
from scenemill.sources.archives import container, is_archive, is_hidden, member_sizes
from scenemill.sources.coco import is_coco
from scenemill.sources.coco_files import coco_files
from scenemill.sources.image_files import is_image_name
from scenemill.sources.json_spans import opening_shape, split_records, stream_spans
from scenemill.sources.settings import CocoFiles, DataSettings, GqaFiles, VisualGenomeFiles

_SPLIT = re.compile(r"(?<![a-z])(train|val|testdev|test)(?![a-z])")
_NAMES = {
    r"image_data.*\.json": "image_data",
    r"objects.*\.json": "objects",
    r"attributes.*\.json": "attributes",
    r"relationships.*\.json": "relationships",
    r"scene_graphs.*\.json": "scene_graphs",
    r"object_alias\.txt": "object_aliases",
    r"relationship_alias\.txt": "relation_aliases",
    r"(?!submission|challenge).*questions.*\.json": "questions",
    r".*scenegraphs.*\.json": "graphs",
}
_OTHER, _COCO = "other", "coco"
Found = dict[str, list[Path]]


def find_visual_genome(source: Path) -> VisualGenomeFiles:
    """The annotations, aliases and images under a folder."""
    files = _visual_genome(_find([source]))
    if not (files.objects or files.scene_graphs):
        raise InputError(f"{source}: holds no objects.json or scene_graphs.json of Visual Genome")
    return files


def find_gqa(source: Path) -> GqaFiles:
    """The graphs, images and questions under a folder; the balanced ones where there are both."""
    found = _find([source])
    if not (found["questions"] or found["graphs"]):
        raise InputError(f"{source}: holds no *questions.json or *sceneGraphs.json of GQA")
    for path in found["questions"] + found["graphs"]:
        if not _SPLIT.search(path.name.lower()):
            raise InputError(f"{path}: its name does not say its split: {', '.join(SPLITS)}")
        if len(splits := set(_SPLIT.findall(path.name.lower()))) > 1:
            named = " and ".join(sorted(splits))
            raise InputError(f"{path}: its name says {named}; a file may hold only one split")
    return _gqa(found)


def find_coco(source: Path) -> CocoFiles:
    """The annotation files in COCO's format under a folder, and its images."""
    found = _find([source])
    if not (files := _coco(found, [source])).train:
        held = "only those of val or test" if found[_COCO] else "no annotations in COCO's format"
        raise InputError(f"{source}: holds {held}")
    if not files.images:
        raise InputError(f"{source}: holds no images; name the folder that has both")
    return files


def find_any(sources: Sequence[Path]) -> DataSettings:
    """What `init` would pick, for an audit. A file whose name says no split counts as train."""
    found = _find(sources)
    if not any(paths for kind, paths in found.items() if kind != _OTHER):
        raise InputError(
            f"{sources[0]}: holds no images and no files of Visual Genome, GQA or COCO"
        )
    if found[_COCO] and not any(found[kind] for kind in _NAMES.values()):
        return DataSettings(coco=_coco(found, sources), max_reject_share=1)
    visual_genome = _visual_genome(found | {"images": []})
    return DataSettings(visual_genome=visual_genome, gqa=_gqa(found), max_reject_share=1)


def unused_files(sources: Sequence[Path], data: DataSettings) -> list[Path]:
    """The files under `sources` that `data` does not name, and hidden folders."""
    used = {
        path
        for files in data.data_sets
        for _, named in files
        for path in (named if isinstance(named, tuple) else [named])
    }
    return sorted(
        {p for kind, paths in _find(sources).items() if kind != "images" for p in paths} - used
    )


def _coco(found: Found, sources: Sequence[Path]) -> CocoFiles:
    """Folders of images stand together under their source, so that no two files share an id."""
    roots = [as_path(source).absolute() for source in sources]
    images = [
        next((root for root in roots if path.is_dir() and path.is_relative_to(root)), path)
        for path in found["images"]
    ]
    root = roots[0] if roots[0].is_dir() else roots[0].parent
    return coco_files(found[_COCO], sorted(set(images), key=lambda p: (is_archive(p), p)), root)


def _visual_genome(found: Found) -> VisualGenomeFiles:
    files: dict[str, Any] = {
        role: _only(found[role]) for role in VisualGenomeFiles.model_fields if role != "images"
    }
    if files["objects"] and files["relationships"]:
        files["scene_graphs"] = None  # it repeats those two
    return VisualGenomeFiles(images=tuple(found["images"]), **files)


def _gqa(found: Found) -> GqaFiles:
    files: dict[str, Any] = {}
    for split in SPLITS:
        paths = [path for path in found["questions"] if _split(path) == split]
        files[split] = [path for path in paths if "_balanced_" in path.name.lower()] or paths
    train = [path for path in found["graphs"] if _split(path) == "train"]
    files["train_graphs"] = _only(train)
    files["val_graphs"] = _only([path for path in found["graphs"] if path not in train])
    return GqaFiles(images=tuple(found["images"]), **files)


def _split(path: Path) -> str:
    match = _SPLIT.search(path.name.lower())
    return match[1] if match else "train"


def _only(paths: list[Path]) -> Path | None:
    if len(paths) > 1:
        raise InputError(f"{paths[0]} and {paths[1]} are files of one kind; move one away")
    return paths[0] if paths else None


def _find(sources: Sequence[Path]) -> Found:
    found: Found = {kind: [] for kind in ("images", _OTHER, _COCO, *_NAMES.values())}
    for source in (as_path(source).absolute() for source in sources):
        if not source.exists() and not any(map(is_archive, source.parents)):
            raise InputError(f"{source}: no such file or folder")
        if source.is_dir() or (is_archive(source) and container(source) == source):
            for kind, path in _without_packed_copies(list(_walk(source))):
                found[kind].append(path)
        elif is_image_name(source.name):
            found["images"].append(source)
        elif source.suffix.lower() == ".txt" and (named := _kind_by_name(source.name)):
            found[named].append(source)
        else:
            found[_kind_by_content(source)].append(source)
    return found


def _walk(source: Path) -> Iterator[tuple[str, Path]]:
    """Each file that is no image, and each outermost folder or archive that holds images."""
    if source.is_dir():
        entries = folder_entries(source)
        names, nested = sorted(entries), {n for n in entries if entries[n] or is_archive(n)}
    else:
        names, nested = list(member_sizes(source)), set()
    others = [name for name in names if is_hidden(name) or not is_image_name(name)]
    has_images = len(others) < len(names)
    if has_images:
        yield "images", source
    for name in others:
        if is_hidden(name):
            yield _OTHER, source / name
        elif name in nested:
            for kind, path in _walk(source / name):
                # A folder of images stands for its subfolders' too, but not for those in archives.
                if not (has_images and kind == "images") or is_archive(path):
                    yield kind, path
        elif name.lower().endswith((".json", ".json.gz")) and is_coco(source / name):
            yield _COCO, source / name
        else:
            yield _kind_by_name(name.rpartition("/")[2]) or _OTHER, source / name


def _without_packed_copies(items: list[tuple[str, Path]]) -> list[tuple[str, Path]]:
    """People often keep a zip beside what they unpacked from it."""
    packed = {p for kind, p in items if kind not in ("images", _OTHER) and container(p) != p}
    plain = {path.name for _, path in items if path not in packed}
    return [(_OTHER if p in packed and p.name in plain else kind, p) for kind, p in items]


def _kind_by_name(name: str) -> str | None:
    name = name.lower().removesuffix(".gz")
    return next((kind for pattern, kind in _NAMES.items() if re.fullmatch(pattern, name)), None)


def _kind_by_content(path: Path) -> str:
    if is_coco(path):
        return _COCO
    shape = opening_shape(path)
    for raw in split_records(*next(stream_spans(path, shape, size=1 << 16))).values():
        try:
            keys = msgspec.json.decode(raw, type=dict[str, msgspec.Raw]).keys()
        except (msgspec.DecodeError, UnicodeDecodeError):
            continue
        if shape == "object" and keys & {"question", "objects"}:
            return "questions" if "question" in keys else "graphs"
        if shape == "array" and keys >= {"objects", "relationships"}:
            return "scene_graphs"
        if shape == "array" and (lists := keys & {"objects", "attributes", "relationships"}):
            return max(lists)
        if shape == "array" and keys >= {"width", "height"}:
            return "image_data"
    raise InputError(f"{path}: holds no records of Visual Genome, GQA or COCO")
