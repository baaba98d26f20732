"""Makes a clean scene graph of raw annotations, by one set of rules for every source."""

from collections.abc import Callable
from typing import Annotated

from msgspec import Meta

from scenemill.schema.errors import Reject
from scenemill.schema.graph import Box, Relation, SceneGraph, SceneObject
from scenemill.schema.labels import single_spaced, tidy
from scenemill.sources.box_frames import OTHER_SHAPE, BoxFrame
from scenemill.sources.images import Header
from scenemill.sources.ledger import Ledger

DUPLICATE_IOU = 0.8
CROWD = "a crowd, which is not trained on"
RESIZED = "boxes scaled to a resized image"
WRONG_SIZE = "declared size is not the image's"
_UNBOUNDED = 1 << 30

Side = Annotated[int, Meta(ge=0, lt=_UNBOUNDED)]
"""The declared width or height of an image."""
BOUNDED = Meta(max_length=5000)
"""For a record's lists of objects, whose duplicates are sought in pairs."""


class GraphBuilder:
    """Collects one image's objects, attributes and relations, and accounts for each.

    `declared` is the size that the annotations give, and `header` the image's own; either may be
    unknown. With `lemma`, objects of one lemma whose boxes nearly coincide are merged.
    `verbatim` labels keep their case.
    """

    def __init__(
        self,
        source: str,
        image_id: str,
        declared: tuple[int, int] | None,
        header: Header | None,
        ledger: Ledger,
        lemma: Callable[[str], str] | None = None,
        verbatim: bool = False,
    ) -> None:
        self.spell: Callable[[str], str] = single_spaced if verbatim else tidy
        self.source, self.image_id, self.ledger, self.lemma = source, image_id, ledger, lemma
        self.positions: dict[str, int | None] = {}  # by object id; None for a rejected object
        self.objects: list[SceneObject] = []
        self.edges: dict[tuple[int, str, int], None] = {}
        self.namesakes: dict[str, list[int]] = {}
        self.objects_read = self.attributes_read = self.relations_read = self.objects_merged = 0
        self.attributes_rejected = self.relations_rejected = 0
        self.width, self.height = header[:2] if header else declared or (_UNBOUNDED, _UNBOUNDED)
        self.frame: BoxFrame | None = None  # where the boxes do not lie on the image as they are
        self.misfit = ""
        if header and declared and (*declared, 1) != header:
            self._frame_boxes(declared, header)

    def add_object(self, object_id: str, name: str, x: float, y: float, w: float, h: float) -> None:
        """Adds an object, unless its id is known already."""
        self.objects_read += 1
        if object_id in self.positions:
            self.objects_merged += 1
            self.note(object_id, "object id repeated")
            return
        name = self.spell(name)
        box: Box | None = (x, y, x + w, y + h)
        if self.misfit:
            self.reject_object(object_id, OTHER_SHAPE, self.misfit)
            return
        if self.frame or not (0 <= x < x + w <= self.width and 0 <= y < y + h <= self.height):
            box = self._mended_box(object_id, x, y, w, h)
        if box is None or not name:
            reason = "empty box" if name else "object without a name"
            self.reject_object(object_id, reason, f"{name} at {x:g}, {y:g}, {w:g}x{h:g}")
            return
        if self.lemma is not None:
            namesakes = self.namesakes.setdefault(self.lemma(name), [])
            for position in namesakes:
                if _coincide(box, self.objects[position].box):
                    self.positions[object_id] = position
                    self.objects_merged += 1
                    self.note(object_id, "object annotated several times", name)
                    return
            namesakes.append(len(self.objects))
        self.positions[object_id] = len(self.objects)
        self.objects.append(SceneObject(object_id, name, box, []))

    def reject_object(self, object_id: str, reason: str, detail: str) -> None:
        """Sets an object aside. Its attributes and relations follow it."""
        self._reject("objects", object_id, reason, detail)
        self.positions[object_id] = None

    def withhold_crowd(self, object_id: str, name: str) -> None:
        """Sets aside one box around many objects, which would teach a detector to lump them."""
        self.objects_read += 1
        self.ledger.counts["objects withheld"] += 1
        self.ledger.rejects.append(Reject(self.source, f"{self.image_id}/{object_id}", CROWD, name))

    def add_attributes(self, object_id: str, attributes: list[str]) -> None:
        """Joins attributes to those of an object that was added."""
        self.attributes_read += len(attributes)
        position = self.positions[object_id]
        for attribute in map(self.spell, attributes):
            if position is None or not attribute:
                self.attributes_rejected += 1
                reason = "attribute of a rejected object" if attribute else "blank attribute"
                self._reject("attributes", object_id, reason, attribute)
            elif attribute not in (known := self.objects[position].attributes):
                known.append(attribute)

    def add_relation(self, subject_id: str, name: str, object_id: str) -> None:
        """Adds an edge, once."""
        self.relations_read += 1
        subject, target = self.positions.get(subject_id), self.positions.get(object_id)
        name = tidy(name)
        if subject is None or target is None:
            reason = "relation to an unknown or rejected object"
        elif subject == target:
            reason = "relation of an object to itself"
        elif not name:
            reason = "relation without a name"
        else:
            self.edges[subject, name, target] = None
            return
        self.relations_rejected += 1
        self._reject("relations", subject_id, reason, f"{name} {object_id}")

    def note(self, object_id: str, defect: str, detail: str = "") -> None:
        """Counts a defect of an object that is kept."""
        self.ledger.mended(self.source, f"{self.image_id}/{object_id}", defect, detail)

    def finish(self, location: str = "", weather: str = "") -> SceneGraph:
        """The graph. Without any known size, it is as large as its boxes need."""
        objects, counts = self.objects, self.ledger.counts
        attributes = sum([len(item.attributes) for item in objects])
        counts["objects read"] += self.objects_read
        counts["objects kept"] += len(objects)
        counts["objects merged"] += self.objects_merged
        for unit, read, kept, rejected in (
            ("attributes", self.attributes_read, attributes, self.attributes_rejected),
            ("relations", self.relations_read, len(self.edges), self.relations_rejected),
        ):
            counts[f"{unit} read"] += read
            counts[f"{unit} kept"] += kept
            counts[f"{unit} merged"] += read - kept - rejected
        width, height = self.width, self.height
        if width == _UNBOUNDED:
            width, height = (int(max((o.box[i] for o in objects), default=0)) for i in (2, 3))
        relations = [Relation(*edge) for edge in self.edges]
        return SceneGraph(
            self.image_id, width, height, objects, relations, tidy(location), tidy(weather)
        )

    def _frame_boxes(self, declared: tuple[int, int], header: Header) -> None:
        sizes = f"{declared[0]}x{declared[1]}, not {header.width}x{header.height}"
        self.frame = frame = BoxFrame.of(declared, header)
        if frame is None:
            self.misfit = sizes
        if frame and frame.orientation != 1:
            self.ledger.mended(self.source, self.image_id, "boxes drawn before the EXIF rotation")
        if frame and frame.scales:
            self.ledger.mended(self.source, self.image_id, RESIZED, sizes)

    def _mended_box(self, object_id: str, x: float, y: float, w: float, h: float) -> Box | None:
        (left, right), (top, bottom) = sorted((x, x + w)), sorted((y, y + h))
        if self.frame:
            left, top, right, bottom = self.frame.place((left, top, right, bottom))
        box = (max(left, 0), max(top, 0), min(right, self.width), min(bottom, self.height))
        if not (box[0] < box[2] and box[1] < box[3]):
            return None
        if w < 0 or h < 0:
            self.note(object_id, "inverted box", f"{w:g}x{h:g}")
        if max(-left, -top, right - self.width, bottom - self.height) > 1e-6:
            self.note(object_id, "box past the edge", f"{left:g}, {top:g} to {right:g}, {bottom:g}")
        return box

    def _reject(self, unit: str, object_id: str, reason: str, detail: str) -> None:
        self.ledger.reject(
            unit, Reject(self.source, f"{self.image_id}/{object_id}", reason, detail)
        )


def _coincide(a: Box, b: Box) -> bool:
    if a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]:
        return False
    shared = (min(a[2], b[2]) - max(a[0], b[0])) * (min(a[3], b[3]) - max(a[1], b[1]))
    areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1])
    return shared >= DUPLICATE_IOU * (areas - shared)
