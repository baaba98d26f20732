"""`scenemill show`: a page of a store's images, with their boxes and labels."""

from typing import NamedTuple

from scenemill.display.layout import Layout, lay_out
from scenemill.io.paths import Location, as_path
from scenemill.pipelines.analysis.pages import Picture, check_page, write_page
from scenemill.progress import progress_bar
from scenemill.schema.errors import InputError
from scenemill.schema.image import ImageFile, same_shape
from scenemill.schema.scene import Scene
from scenemill.sources.checksums import image_checksum
from scenemill.sources.image_files import find_images
from scenemill.sources.images import UnreadableImageError, read_header
from scenemill.store.dataset import Figures
from scenemill.store.scenes import SceneStore
from scenemill.train.evaluate.explanation import box_labels

MOST_IMAGES, MOST_BOXES = 2000, 200


class Drawing(NamedTuple):
    """A picture with its best boxes laid out, and the labels and scores of all of them."""

    picture: Picture
    layout: Layout
    labels: list[tuple[str, float]]

    @classmethod
    def of(cls, scene: Scene, labels: list[str], file: ImageFile | None, count: int) -> "Drawing":
        """Draws the `count` boxes that score highest."""
        order = (-scene.scores).argsort(stable=True).tolist()
        scored = [(labels[row], float(scene.scores[row])) for row in order]
        texts = [f"{label} {score:.2f}" for label, score in scored[:count]]
        layout = lay_out(scene.width, scene.height, scene.boxes[order[:count]].tolist(), texts)
        return cls(Picture.of(scene, file), layout, scored)


def show(
    store: Location,
    images: Location,
    out: Location,
    max_images: int = 50,
    max_boxes: int = 12,
    force: bool = False,
) -> Figures:
    """Writes one self-contained page, and returns how many scenes it shows. Raises InputError.

    It has the store's first `max_images` scenes whose files are in `images`, which is a folder, a
    zip or one image. Each has its best `max_boxes` boxes drawn, and the others listed.
    """
    if not (1 <= max_images <= MOST_IMAGES and 1 <= max_boxes <= MOST_BOXES):
        raise InputError(f"a page has 1 to {MOST_IMAGES:,} images, with 1 to {MOST_BOXES} boxes")
    check_page(page := as_path(out), [as_path(images)], force)
    scenes, files = SceneStore(store, verify=True), find_images([as_path(images)])
    if not (ids := [image_id for image_id in scenes if image_id in files]):
        example = f", such as {next(iter(scenes))!r}" if scenes else ""
        raise InputError(f"{images}: has none of the images of {store}{example}")
    vocabulary = None if scenes.layout.kind == "visual" else scenes.vocabulary
    drawings = []
    with progress_bar("show", len(shown := ids[:max_images])) as progress:
        for image_id in shown:
            _check_shape(scene := scenes.read(image_id, labels=True), files[image_id])
            labels = box_labels(scene, vocabulary)
            drawings.append(Drawing.of(scene, labels, files[image_id], max_boxes))
            progress(len(drawings))
    pictures = [drawing.picture for drawing in drawings]
    recorded = [key for key in shown if key in scenes.sources]
    changed = [key for key in recorded if scenes.sources[key].sha256 != image_checksum(files[key])]
    values = {"name": scenes.folder.name, "total": len(scenes), "max_boxes": max_boxes}
    values |= {"origin": scenes.origin, "changed": changed}
    write_page(page, "show", drawings=drawings, pictures=pictures, **values)
    return {
        "shown": len(shown),
        "scenes": len(scenes),
        "without_an_image": len(scenes) - len(ids),
        **({"changed_since_extraction": len(changed)} if changed else {}),
    }


def _check_shape(scene: Scene, file: ImageFile) -> None:
    """A resized copy will do. One of another shape is another picture, or was cropped."""
    try:
        width, height, _ = read_header(file)
    except UnreadableImageError as error:
        raise InputError(str(error)) from error
    if not same_shape((width, height), (scene.width, scene.height)):
        raise InputError(
            f"{file}: is {width}x{height}, but its boxes were found in an image of "
            f"{scene.width}x{scene.height}; give the images that the store was made from"
        )
