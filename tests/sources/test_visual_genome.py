import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from scenemill.featurize.vocabulary.lemmas import name_lemma
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.graph import Relation, SceneObject
from scenemill.schema.image import ImageFile
from scenemill.sources.images import Header, read_header, read_image
from scenemill.sources.ledger import Ledger
from scenemill.sources.visual_genome import FORMATS, build_graph

SIZE = {"width": 100, "height": 80}


def build(header=None, copies=False, **files):
    entries = {
        role: FORMATS[role].parse("", json.dumps({"id": 1} | record).encode())
        for role, record in files.items()
    }
    ledger = Ledger()
    return build_graph("1", entries, header, ledger, name_lemma, copies), ledger


def thing(object_id, name="dog", x=10, y=10, w=20, h=20, **more):
    return {"object_id": object_id, "names": [name], "x": x, "y": y, "w": w, "h": h} | more


def test_every_version_gives_the_same_graph():
    dog, hat = {"x": 1, "y": 2, "w": 30, "h": 40}, {"x": 50, "y": 2, "w": 9, "h": 9}
    dog_1, hat_1 = dog | {"id": 7, "name": "Dog "}, hat | {"id": 8, "name": "hat"}
    dog_2, hat_2 = thing(7, "Dog ", **dog), thing("8", "hat", **hat)
    attributes = {"attributes": ["Brown", "brown"]}
    wide_hat = {"id": 8, "names": ["hat"], "x": 50, "y": 2, "width": 9, "height": 9}
    versions = [
        {
            "objects": {"objects": [dog_1, wide_hat]},
            "attributes": {"attributes": [dog | {"id": 7, "object_names": ["dog"]} | attributes]},
            "relationships": {
                "relationships": [{"predicate": "WEARS", "subject": dog_1, "object": hat_1}]
            },
        },
        {
            "objects": {"objects": [dog_2 | {"merged_object_ids": [99]}, hat_2]},
            "attributes": {"attributes": [thing(99) | attributes, hat_2]},
            "relationships": {
                "relationships": [{"predicate": "wears", "subject": thing(99), "object": hat_2}]
            },
        },
        {
            "scene_graphs": {
                "objects": [dog_2 | attributes, hat_2],
                "relationships": [{"predicate": "wears", "subject_id": 7, "object_id": 8}],
            }
        },
    ]
    for files in versions:
        graph, ledger = build(image_data=SIZE, **files)
        assert graph.objects == [
            SceneObject("7", "dog", (1, 2, 31, 42), ["brown"]),
            SceneObject("8", "hat", (50, 2, 59, 11), []),
        ]
        assert graph.relations == [Relation(0, "wears", 1)]
        assert not ledger.rejects


def test_boxes_are_clipped_or_set_aside_at_the_images_own_size():
    objects = [
        thing(1, "a", x=-5),
        thing(2, "b", x=40, w=-20),
        thing(3, "c", w=0),
        thing(4, "d", x=50),
        thing(5, "e", x=70),
        thing(6, " "),
    ]
    graph, ledger = build(Header(60, 50, 1), objects={"objects": objects})
    assert (graph.width, graph.height) == (60, 50)
    assert [o.box for o in graph.objects] == [(0, 10, 15, 30), (20, 10, 40, 30), (50, 10, 60, 30)]
    assert [(r.record, r.reason) for r in ledger.rejects] == [
        ("1/3", "empty box"),
        ("1/5", "empty box"),
        ("1/6", "object without a name"),
    ]
    assert ledger.counts["mended: box past the edge"] == 2
    assert ledger.counts["mended: inverted box"] == 1


@pytest.mark.parametrize(
    ("size", "x", "copies", "box", "count"),
    [
        ((200, 160), 10, False, (20, 20, 60, 60), "mended: boxes scaled to a resized image"),
        ((50, 40), 70, False, (35, 5, 45, 15), "mended: boxes scaled to a resized image"),
        ((50, 40), 10, True, (5, 5, 15, 15), "mended: boxes scaled to a resized image"),
        ((50, 40), 10, False, (10, 10, 30, 30), "mended: declared size is not the image's"),
        ((300, 90), 150, True, (150, 10, 170, 30), "mended: declared size is not the image's"),
        ((224, 224), 10, False, None, "objects rejected"),
    ],
)
def test_a_resized_copy_is_told_from_a_wrong_size(size, x, copies, box, count):
    objects = {"objects": [thing(1, x=x)]}
    graph, ledger = build(Header(*size, 1), copies, image_data=SIZE, objects=objects)
    assert [found.box for found in graph.objects] == [box] * bool(box)
    assert ledger.counts[count] == 1


def test_an_object_annotated_twice_is_merged_with_its_attributes():
    objects = [
        thing(1, attributes=["brown"]),
        thing(2, "A Dog", x=11, attributes=["small"]),
        thing(3, x=25),
        thing(4, "cat"),
    ]
    graph, _ = build(objects={"objects": objects})
    assert [(o.object_id, o.attributes) for o in graph.objects] == [
        ("1", ["brown", "small"]),
        ("3", []),
        ("4", []),
    ]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_drawn_before_an_exif_rotation_follow_the_pixels(tmp_path, orientation):
    pixels = np.zeros((80, 100, 3), np.uint8)
    pixels[10:30, 20:60] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(pixels).save(tmp_path / "1.jpg", exif=exif, quality=100)
    file = ImageFile("1", str(tmp_path / "1.jpg"))
    objects = {"objects": [thing(1, x=20, y=10, w=40, h=20)]}
    graph, _ = build(read_header(file), image_data=SIZE, objects=objects)
    rows, columns = np.nonzero(read_image(file)[..., 0] > 128)
    assert graph.objects[0].box == (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    assert (graph.width, graph.height) == (80, 100)


NUMBERS = st.integers(-30, 130)
WORDS = st.sampled_from(["dog", "Dogs", "cat", " "])
THINGS = st.builds(
    thing, st.integers(0, 6), WORDS, *[NUMBERS] * 4, attributes=st.lists(WORDS, max_size=3)
)
EDGES = st.fixed_dictionaries({"predicate": WORDS, "subject": THINGS, "object": THINGS})


@given(st.lists(THINGS, max_size=6), st.lists(THINGS, max_size=3), st.lists(EDGES, max_size=4))
def test_any_annotation_gives_a_sound_graph_and_counts_that_add_up(objects, described, edges):
    graph, ledger = build(
        image_data=SIZE,
        objects={"objects": objects},
        attributes={"attributes": described},
        relationships={"relationships": edges},
    )
    counts = ledger.counts
    for left, top, right, bottom in (item.box for item in graph.objects):
        assert 0 <= left < right <= 100 and 0 <= top < bottom <= 80
    for edge in graph.relations:
        assert edge.subject != edge.object and max(edge.subject, edge.object) < len(graph.objects)
    units = ("objects", "attributes", "relations")
    for unit in units:
        fates = [counts[f"{unit} {fate}"] for fate in ("kept", "merged", "rejected")]
        assert counts[f"{unit} read"] == sum(fates) and min(fates) >= 0
    assert counts["relations read"] == len(edges)
    assert counts["attributes read"] == sum(len(o["attributes"]) for o in objects + described)
    assert len(ledger.rejects) == sum(counts[f"{unit} rejected"] for unit in units)


def test_a_malformed_record_is_rejected_and_another_kind_of_file_refused(tmp_path):
    path = tmp_path / "objects.json"
    path.write_text(json.dumps([{"image_id": 1, "objects": []}, {"objects": []}]))
    entry, reject = FORMATS["objects"].read(path)
    assert entry.image_id == "1"
    assert (reject.record, reject.detail) == (
        "record 2",
        "Object missing required field `image_id`",
    )
    with pytest.raises(InputError, match="does not hold Visual Genome's attributes"):
        list(FORMATS["attributes"].read(path))


def test_the_real_files_of_every_version_are_read(real_data):
    paths = sorted((real_data / "visual-genome").glob("v*/*.json"))
    assert len(paths) == 9
    for path in paths:
        entries = [e for e in FORMATS[path.stem].read(path) if not isinstance(e, Reject)]
        raw = json.loads(path.read_text())
        ids = [str(r.get("image_id", r.get("id"))) for r in raw if r.keys() & {"image_id", "id"}]
        assert [entry.image_id for entry in entries] == ids
