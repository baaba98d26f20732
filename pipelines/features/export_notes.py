"""What an export has in a layout's places, and what of the store it cannot hold."""

import re

from scenemill.schema.regions import CLASS_IDS, FEATURES, NO_LABEL
from scenemill.store.dataset import Figures
from scenemill.store.scenes import SceneStore
from scenemill.store.tables import VOCABULARY

_NO_FEATURES = (
    "the symbolic vectors, which are label probabilities: this store kept no region features "
    "(see scenes.keep_features)"
)
_LOADABLE_IDS = {
    "mcan": (r"(.*_)?\d+(\..*)?", "MCAN's loader takes the number at the end of an id"),
    "openvqa": (r"[^.]+", "OpenVQA's loader cuts an id at its first dot"),
}


def export_notes(store: SceneStore, layout: str) -> Figures:
    """Lines for the terminal."""
    if layout in ("hdf5", "parquet"):
        return {}
    real = store.layout.kind == "visual" or store.holds(FEATURES)
    notes: Figures = {"features": "region features" if real else _NO_FEATURES}
    if layout == "lxmert" and store.labelled:
        lists = store.folder / VOCABULARY
        notes["label_ids"] = f"places, from 0, in classes.names and attributes.names of {lists}"
    elif layout == "lxmert":
        imported = "those of the file or store that the features came from"
        notes["label_ids"] = imported if store.holds(CLASS_IDS) else f"none: all are {NO_LABEL}"
    if lost := _not_kept(store, layout):
        notes["not_kept"] = "; ".join(lost)
    pattern, habit = _LOADABLE_IDS.get(layout, (".*", ""))
    if unfit := next((key for key in store if not re.fullmatch(pattern, key, re.S)), None):
        notes["ids"] = f"{habit}, so change it to find such as {unfit!r}"
    return notes


def _not_kept(store: SceneStore, layout: str) -> list[str]:
    symbolic, one_label = store.layout.kind != "visual", layout in ("lxmert", "oscar")
    distributions = layout == "cco" and symbolic
    extracted = bool(store.recorded_layout.detector) or not store.holds(CLASS_IDS)
    lost = {
        "the probabilities of all but each box's likeliest labels": symbolic and one_label,
        "the labels": store.labelled and not (one_label or distributions),
        "the boxes' scores": extracted or not one_label,
        "the relations": store.layout.kind == "gold",
        "which images the detector trained on, so no score can be checked": store.trained_images,
    }
    return [what for what, is_lost in lost.items() if is_lost]
