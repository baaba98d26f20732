"""The calls behind `scenemill.extract`, `scenemill.run` and `scenemill.open_run`."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from PIL import Image

from scenemill.display.tables import html_table
from scenemill.featurize.detector.settings import SceneSettings
from scenemill.featurize.ready.folder import DetectorName
from scenemill.io.files import read_json
from scenemill.io.paths import Location, as_path
from scenemill.pipelines import extraction
from scenemill.pipelines.analysis import asking
from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.extraction.merging import merge_stores
from scenemill.pipelines.run.folder import METRICS
from scenemill.pipelines.run.scheduler import Runner
from scenemill.recipe import load_recipe, with_values
from scenemill.schema.image import IdScheme
from scenemill.store.scenes import SceneStore
from scenemill.train.evaluate.explanation import Explanation

if TYPE_CHECKING:
    from scenemill.train.reasoner.dataset import ExampleDataset


def extract(
    images: Location | Iterable[Location],
    out: Location,
    *,
    detector: DetectorName = "zero-shot",
    vocabulary: Location | None = None,
    boxes: Location | None = None,
    settings: SceneSettings | Mapping[str, Any] | None = None,
    ids: IdScheme = "stem",
    part: tuple[int, int] = (0, 1),
    force: bool = False,
    beam_flags: Sequence[str] = (),
) -> SceneStore:
    """Finds boxes, labels and features in images, writes them to a store, and opens it.

    Args:
        images: a folder, a zip, a tar, one image, a list of paths, or a `.txt` file of them.
        out: a new folder, or a store of the same detector and settings, which gains the new ids.
        detector: `"zero-shot"`, `"bottom-up"`, a file of bottom-up's weights, a detector's folder
            or a `ReadyDetector`.
        vocabulary: a ready detector's labels: a text file with one a line, or published lists.
        boxes: a JSON file of your own boxes, by image id or as in COCO, to label.
        settings: those of a recipe's `[scenes]`, such as `{"max_boxes": 36}`.
        ids: `"stem"` names an image by its file, and `"path"` by its relative path.
        part: `(i, n)` extracts only one of n parts of the images, counted from 0. See `merge`.
        force: replaces the scenes of known ids whose images have changed.
        beam_flags: for more local workers, or a cluster.

    Raises:
        InputError: for input that cannot be used, if `out` holds something else, if a known id has
            other bytes, or if every image is rejected. Single bad images are listed in the store's
            `rejects` table. `store.dataset.manifest.figures` counts them, and the skipped files.
    """
    scenes = SceneSettings.checked(settings or {}, "settings")
    execution = Execution(beam_flags=tuple(beam_flags))
    written = extraction.extract(
        images, detector, out, scenes, boxes, execution, vocabulary, ids=ids, part=part, force=force
    )
    store = SceneStore(written.folder)
    store.dataset.manifest.figures.update(written.manifest.figures)
    return store


def merge(stores: Iterable[Location], out: Location, *, force: bool = False) -> SceneStore:
    """Joins scene stores into `out`, a new folder or a store to add to, and opens it.

    Raises InputError for stores of different detectors or settings, and for an id that has two
    different scenes, unless `force` keeps the later store's.
    """
    merge_stores(list(map(as_path, stores)), as_path(out), Execution(), force)
    return SceneStore(out)


def run(
    recipe: Location,
    out: Location,
    *,
    settings: Mapping[str, Any] | None = None,
    until: str | None = None,
    beam_flags: Sequence[str] = (),
) -> "Run":
    """Runs the stages of a recipe that are missing or stale, and opens the run.

    Args:
        recipe: a TOML file, as `scenemill init` writes.
        out: the run's folder.
        settings: changes to the recipe, as `{"reasoner.seed": 1}` or `{"reasoner": {"seed": 1}}`.
        until: runs only this stage and those that it needs.
        beam_flags: for a number of local workers, or a cluster.

    Raises:
        InputError: for a recipe or data that cannot be used.
    """
    loaded = with_values(load_recipe(as_path(recipe)), settings or {})
    execution = Execution(beam_flags=tuple(beam_flags), always_beam=True)
    Runner(loaded, as_path(out), execution).run(until)
    return open_run(out)


def open_run(folder: Location) -> "Run":
    """Opens a run, and runs nothing. Raises InputError if the folder is not a run's."""
    return Run(TrainedRun.open(as_path(folder)))


class Run:
    """A run's results and models. Each model loads once, when it is first needed.

    Asking for the output of a stage that has not run raises InputError.
    """

    def __init__(self, trained: TrainedRun) -> None:
        self._trained = trained
        self.folder, self.recipe = trained.folder, trained.recipe

    @property
    def metrics(self) -> dict[str, Any]:
        """GQA's metrics on the scored split, as in `metrics.json`."""
        return read_json(self._trained.output("evaluate").folder / METRICS, dict[str, Any])

    @property
    def scenes(self) -> SceneStore:
        """The scenes of the recipe's images."""
        return self._trained.store

    def dataset(self, split: Literal["train", "val"] = "train") -> "ExampleDataset":
        """A split's encoded questions with their scenes, as a torch `Dataset`."""
        from scenemill.train.reasoner.dataset import ExampleDataset

        return ExampleDataset(self._trained.output("shards").folder, self.scenes.folder, split)

    @overload
    def ask(self, image: Location | Image.Image, question: str) -> Explanation: ...
    @overload
    def ask(self, image: Location | Image.Image, question: list[str]) -> list[Explanation]: ...
    def ask(
        self, image: Location | Image.Image, question: str | list[str]
    ) -> Explanation | list[Explanation]:
        """Answers a question, or each of a list, about a file or a PIL image.

        An `Explanation` has the `answer`, the `program`, and the `steps` with their best boxes.
        If the question cannot be answered, `answer` is None and `declined` says why.
        Raises InputError for an image or a question that cannot be read.
        """
        with tempfile.TemporaryDirectory() as folder:
            if isinstance(picture := image, Image.Image):
                image = Path(folder, "a PIL image.png")
                plain = picture.convert("RGB") if picture.mode in ("CMYK", "YCbCr") else picture
                plain.save(image, exif=picture.getexif(), compress_level=0)
            answers = asking.ask(image, question, self._trained)  # type: ignore[arg-type]
        return answers[0] if isinstance(question, str) else answers

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    def _repr_html_(self) -> str:
        rows = [
            (stage, ", ".join(f"{name} {value}" for name, value in made.manifest.figures.items()))
            for stage, made in self._trained.outputs.items()
        ]
        return html_table(repr(self), ("stage", "figures"), rows)
