"""Feature files in every layout, written without scenemill's writers."""

import base64
import json

import h5py
import numpy as np

from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.features.importing import ImportOptions, import_features
from scenemill.store.scenes import SceneStore

CLASSES, ATTRIBUTES = ["cat", "dog", "bag"], ["red", "tall"]
COUNTS = {"n9": 3, "007": 1, "é": 2, "12": 4, "3": 2}


def image(image_id, count, size=6):
    rng = np.random.default_rng([count, *image_id.encode()])
    return {
        "id": image_id,
        "width": 640,
        "height": 480 + count,
        "count": count,
        "classes": rng.integers(0, 3, count),
        "class_scores": rng.random(count, np.float32),
        "attributes": rng.integers(0, 2, count),
        "attribute_scores": rng.random(count, np.float32),
        "boxes": np.sort(400 * rng.random((count, 2, 2), np.float32), 1).reshape(-1, 4),
        "features": rng.standard_normal((count, size), np.float32),
        "all_scores": rng.dirichlet(np.ones(3), count).astype(np.float32),
        "logits": rng.standard_normal((count, 2), np.float32),
    }


IMAGES = [image(image_id, count) for image_id, count in COUNTS.items()]
_COLUMNS = {
    "bottom-up": "id width height count boxes features",
    "lxmert": "id height width classes class_scores attributes attribute_scores "
    "count boxes features",
}


def line(row, layout="lxmert", newline=b"\n"):
    values = [row[name] for name in _COLUMNS[layout].split()]
    fields = [base64.b64encode(v) if isinstance(v, np.ndarray) else str(v).encode() for v in values]
    return b"\t".join(fields) + newline


def write_tsv(path, rows=IMAGES, layout="lxmert", newline=b"\n"):
    path.write_bytes(b"".join(line(row, layout, newline) for row in rows))
    return path


def write_lists(folder):
    folder.mkdir()
    (folder / "objects_vocab.txt").write_text("\n".join(CLASSES))
    (folder / "attributes_vocab.txt").write_text("\n".join(ATTRIBUTES))
    return folder


def _write_padded(path, rows, **datasets):
    with h5py.File(path, "w") as file:
        for name, key in ({"features": "features", "bboxes": "boxes"} | datasets).items():
            file[name] = [np.pad(row[key], ((0, 5 - row["count"]), (0, 0))) for row in rows]


def _write_index(path, places):
    index = {
        row["id"]: {"width": row["width"], "height": row["height"], "objectsNum": row["count"]}
        | place
        for row, place in zip(IMAGES, places, strict=True)
    }
    path.write_text(json.dumps(index, sort_keys=True))


def write_source(folder, layout):
    """Returns the folder, which holds IMAGES in this layout."""
    folder.mkdir()
    if layout in _COLUMNS:
        write_tsv(folder / "features.tsv", layout=layout)
    elif layout == "gqa":
        _write_padded(folder / "gqa_objects_2.h5", IMAGES[:3])
        _write_padded(folder / "gqa_objects_10.h5", IMAGES[3:])
        places = [{"file": 2 if n < 3 else 10, "idx": n % 3} for n in range(5)]
        _write_index(folder / "gqa_objects_info.json", places)
    elif layout == "merged":
        _write_padded(folder / "gqa_objects.h5", IMAGES)
        _write_index(folder / "gqa_objects_merged_info.json", [{"index": n} for n in range(5)])
    elif layout == "cco":
        _write_padded(folder / "sgg.h5", IMAGES, all_scores="all_scores", attributes="logits")
        _write_index(folder / "sgg_info.json", [{"index": n} for n in range(5)])
    else:
        for row in IMAGES:
            sizes = {"num_bbox": row["count"], "image_h": row["height"], "image_w": row["width"]}
            info = {"objects_id": row["classes"]}  # saved as a pickle, which numpy refuses to load
            arrays = {"x": row["features"], "bbox": row["boxes"], "info": info}
            np.savez(folder / f"{row['id']}.npz", **arrays, **sizes)
    return folder


def imported(source, out, **options):
    import_features(source, out, ImportOptions(**options), Execution())
    return SceneStore(out)


def assert_holds_features(store, rows=IMAGES):
    assert sorted(store) == sorted(row["id"] for row in rows)
    for row in rows:
        scene = store[row["id"]]
        assert (scene.width, scene.height) == (row["width"], row["height"])
        np.testing.assert_array_equal(scene.boxes, row["boxes"], strict=True)
        np.testing.assert_array_equal(scene.vectors, row["features"], strict=True)
