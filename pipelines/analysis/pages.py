"""Self-contained HTML pages: no script, and nothing that is fetched. All text is escaped."""

import base64
import hashlib
import io
import re
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from PIL import Image

from scenemill.io.files import read_small_text, replacing
from scenemill.schema.graph import Box
from scenemill.schema.image import ImageFile
from scenemill.schema.scene import Scene
from scenemill.sources.images import UnreadableImageError, read_image
from scenemill.store.ownership import Inputs, check_output_file
from scenemill.train.evaluate.bootstrap import describe_interval

_LONGEST_SIDE = 640
_PAGE = re.compile(r"<!doctype html>.{,4096}· scenemill</title>.*</main>\n</body>\n</html>", re.S)


class Picture(NamedTuple):
    """An image, at the size that its boxes are measured in. `uri` is empty if its file is gone."""

    image_id: str
    width: int
    height: int
    uri: str

    @classmethod
    def of(cls, scene: Scene, file: ImageFile | None) -> "Picture":
        """The scene's image, as a small upright JPEG."""
        return cls(scene.image_id, scene.width, scene.height, _thumbnail(file) if file else "")

    @property
    def anchor(self) -> str:
        """Its name in a page, which holds the pixels once however often it shows them."""
        return "image-" + hashlib.sha256(repr(self).encode()).hexdigest()[:12]

    def place(self, box: Box) -> str:
        """The CSS that lays a box over the image."""
        left, right = (100 * x / self.width for x in box[0::2])
        top, bottom = (100 * y / self.height for y in box[1::2])
        return (
            f"left:{left:.1f}%;top:{top:.1f}%;width:{right - left:.1f}%;height:{bottom - top:.1f}%"
        )


def data_uri(media_type: str, content: bytes) -> str:
    """Content that a page carries within itself."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def check_page(path: Path, inputs: Inputs = (), force: bool = False) -> None:
    """Raises InputError unless a page may be written there."""

    def read(path: Path) -> None:
        if not _PAGE.fullmatch(read_small_text(path, megabytes=1024)):
            raise ValueError("not one of our pages")

    check_output_file(path, read, inputs, force)


def write_page(path: Path, template: str, **values: Any) -> None:
    """Fills `templates/TEMPLATE.html`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(figure=_figure, span=describe_interval)
    environment.globals.update(values)  # so that imported macros see them too
    page = environment.get_template(f"{template}.html").render()
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="backslashreplace")


def _thumbnail(file: ImageFile) -> str:
    try:
        image = Image.fromarray(read_image(file))
    except UnreadableImageError:
        return ""
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    image.save(encoded := io.BytesIO(), "JPEG", quality=85)
    return data_uri("image/jpeg", encoded.getvalue())


def _figure(value: object) -> str:
    if value is None:
        return "absent"
    if isinstance(value, int | float):
        return format(value, ",.2f" if isinstance(value, float) else ",")
    return str(value)
