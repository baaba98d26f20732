"""What scenes were made from, and the one check that is made wherever they meet something else."""

from collections.abc import Mapping

from msgspec import Struct

from scenemill.schema.errors import InputError
from scenemill.schema.scene import SceneKind

Provenance = dict[str, str]
"""By name, the content hashes and the settings that something was made from."""

DETECTOR, IMPORTED = "the detector", "the imported layout"
UNKNOWN_ORIGIN = "unknown: it was stored before scenemill recorded origins"

_NOT_OF_A_STORE = ("the images", "images_per_shard")  # format 1 recorded these, and could not grow


class SceneLayout(Struct, frozen=True, omit_defaults=True):
    """What a store's vectors are, the digest of their vocabulary, and their origin."""

    kind: SceneKind
    size: int
    vocabulary: str  # empty for features that were imported without one
    provenance: Provenance | None = None  # format 1 has none

    @property
    def detector(self) -> str:
        """The digest of the detector; empty if it is not known."""
        return (self.provenance or {}).get(DETECTOR, "")

    @property
    def origin(self) -> str:
        """Where the scenes came from, in a few words."""
        if self.provenance is None:
            return UNKNOWN_ORIGIN
        if self.detector:
            return f"the detector {self.detector[:12]}"
        if layout := self.provenance.get(IMPORTED):
            return f"imported {layout} features, whose detector is unknown"
        return "annotations" if self.kind == "gold" else "unknown"


def differences(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    """The names of the parts that differ."""
    return [name for name in {**before, **after} if before.get(name) != after.get(name)]


def describe_origin(layout: SceneLayout, rows: Mapping[str, int]) -> str:
    """A store's origin, from its layout and the rows of its tables."""
    if layout.detector and rows.get("images", 0) < rows.get("hdf5", 0):
        return f"{layout.origin}; for some scenes it is unknown whether it trained on their images"
    return layout.origin


def upgraded(record: Provenance) -> Provenance:
    """An extraction's record, of any format version, as provenance."""
    return {name: value for name, value in record.items() if name not in _NOT_OF_A_STORE}


def require_layout(layout: SceneLayout, source: object, expected: SceneLayout, owner: str) -> str:
    """Raises InputError for scenes from `source` whose vectors would mean nothing to `owner`.

    Returns a sentence on any other way in which they differ from those that it was made for.
    """
    fields = ["kind", "size", "vocabulary"]
    if layout.kind == "visual":  # each detector's features are its own, whatever its labels
        known = (name for name in ("detector", "vocabulary") if getattr(layout, name))
        fields[2:] = [name for name in known if getattr(expected, name)]
    for field in fields:
        found, wanted = getattr(layout, field), getattr(expected, field)
        if found != wanted:
            raise InputError(
                f"{source}: the scenes' {field} is {found}, but {owner} needs {wanted}"
            )
    if layout.kind == "gold":
        return ""
    if not (layout.detector and expected.detector):
        return f"their origin is {layout.origin}; that of the training scenes is {expected.origin}"
    if layout.detector != expected.detector:
        return "their labels are from another detector than those of the training scenes"
    changed = differences(layout.provenance or {}, expected.provenance or {})
    return f"they differ from the training scenes in {', '.join(changed)}" if changed else ""
