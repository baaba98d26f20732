"""A world as Visual Genome 1.4 writes it, with the untidiness of the real files."""

from collections.abc import Callable, Sequence
from random import Random

from scenemill.sources.sample.catalog import ABOVE, BELOW, KINDS, NEAR
from scenemill.sources.sample.gqa_records import Record
from scenemill.sources.sample.world import IDS_PER_IMAGE, Box, Entity, Thing, World

IMAGE_FOLDERS = ("VG_100K", "VG_100K_2")
MERGED_SHARE = 0.12
DUPLICATE_SHARE = 0.03
BAD_BOX_SHARE = 0.01
WRONG_SIZE_SHARE = 0.01
UNTIDY_SHARE = 0.15
ATTRIBUTES_MISSING_SHARE = 0.03

# Past the ids of the graphs, which count up from zero, and below 2**31.
_OLD_IDS = 500_000_000
_DUPLICATE_IDS = 1_000_000_000
_SYNONYMS = {NEAR: "next to", ABOVE: "over", BELOW: "under"}
_SPELLINGS = (str.upper, str.title, "{} ".format, " {}".format)
_NAME_SPELLINGS = (*_SPELLINGS, "the {}".format, "The  {}".format)

ALIASES = {
    "object_alias.txt": [(kind.singular, kind.plural) for kind in KINDS.items],
    "relationship_alias.txt": list(_SYNONYMS.items()),
}


def image_folder(world: World) -> str:
    """Three images in five lie in the first folder, as in the download."""
    return IMAGE_FOLDERS[world.index // 20 % 5 >= 3]


def records(world: World, rng: Random) -> dict[str, Record]:
    """The image's entry in each of the four JSON files, by file name."""
    objects: list[Record] = []
    with_attributes: list[Record] = []
    cited: dict[Entity, Record] = {}
    for entity in world.entities:
        record = _object(entity, entity.object_id, _damage(entity.box, world, rng), rng)
        merged = [entity.object_id + _OLD_IDS] if rng.random() < MERGED_SHARE else []
        objects.append(record | {"merged_object_ids": merged})
        cited[entity] = record | {"object_id": merged[0]} if merged else record
        attributes = [_misspell(attribute, _SPELLINGS, rng) for attribute in entity.attributes]
        if rng.random() < DUPLICATE_SHARE:
            x, y, w, h = entity.box
            again = _object(entity, entity.object_id + _DUPLICATE_IDS, Box(x + 1, y, w - 1, h), rng)
            objects.append(again | {"merged_object_ids": []})
            with_attributes.append(_with_attributes(again, attributes[2:], rng))
            attributes = attributes[:2]
        with_attributes.append(_with_attributes(cited[entity], attributes, rng))

    edges = rng.sample(world.edges, min(len(world.edges), len(objects)))
    image_id = int(world.image_id)
    relationships = [
        _relationship(image_id * IDS_PER_IMAGE + number, cited[subject], name, cited[other], rng)
        for number, (subject, name, other) in enumerate(edges)
    ]
    url = f"https://example.org/{image_folder(world)}/{image_id}.jpg"
    scale = 2 if rng.random() < WRONG_SIZE_SHARE else 1
    return {
        "image_data.json": {
            "width": world.width * scale,
            "url": url,
            "height": world.height * scale,
            "image_id": image_id,
            "coco_id": None,
            "flickr_id": None,
        },
        "objects.json": {"image_id": image_id, "objects": objects, "image_url": url},
        "attributes.json": {"image_id": image_id, "attributes": with_attributes},
        "relationships.json": {"relationships": relationships, "image_id": image_id},
    }


def _object(entity: Entity, object_id: int, box: Box, rng: Random) -> Record:
    lemma = entity.kind.singular if isinstance(entity, Thing) else entity.name
    return {
        "synsets": [f"{lemma}.n.01"],
        "h": box.h,
        "object_id": object_id,
        "names": [_misspell(entity.name, _NAME_SPELLINGS, rng)],
        "w": box.w,
        "y": box.y,
        "x": box.x,
    }


def _with_attributes(record: Record, attributes: list[str], rng: Random) -> Record:
    listed = attributes and rng.random() >= ATTRIBUTES_MISSING_SHARE
    return record | {"attributes": attributes} if listed else record


def _relationship(number: int, subject: Record, name: str, other: Record, rng: Random) -> Record:
    spelled = _SYNONYMS.get(name, name) if rng.random() < UNTIDY_SHARE else name
    # The real file gives some ends a `name` and others a list of `names`.
    subject = subject.copy()
    subject["name"] = subject.pop("names")[0]
    return {
        "predicate": _misspell(spelled, _SPELLINGS, rng),
        "object": other,
        "relationship_id": number,
        "synsets": [f"{name}.r.01"] if " " not in name else [],
        "subject": subject,
    }


def _misspell(label: str, spellings: Sequence[Callable[[str], str]], rng: Random) -> str:
    return rng.choice(spellings)(label) if rng.random() < UNTIDY_SHARE else label


def _damage(box: Box, world: World, rng: Random) -> Box:
    if rng.random() >= BAD_BOX_SHARE:
        return box
    x, y, w, h = box
    negative, inverted = Box(-3, y, w + x + 3, h), Box(x + w, y, -w, h)
    empty, past_the_edge = Box(x, y, 0, h), Box(x, y, w, world.height - y + 5)
    return rng.choice((negative, inverted, empty, past_the_edge))
