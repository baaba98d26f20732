"""Region features, scene vectors and explainable reasoners, from photographs and from GQA.

    store = scenemill.extract("photos/", out="scenes")
    run = scenemill.run("recipe.toml", out="runs/a")
    run.ask("photo.jpg", "What color is the car?")

Each name is imported when it is first used, so `import scenemill` loads neither torch nor Beam.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scenemill.api import Run, extract, merge, open_run, run
    from scenemill.featurize.detector.settings import SceneSettings
    from scenemill.featurize.ready.settings import ReadyDetector
    from scenemill.pipelines.analysis.showing import show
    from scenemill.pipelines.extraction.transform import ExtractScenes
    from scenemill.pipelines.parsing.transform import ParseQuestions
    from scenemill.pipelines.transforms.annotations import Lemmatize, ReadQuestions, ReadSceneGraphs
    from scenemill.pipelines.transforms.stores import ReadScenes, WriteScenes
    from scenemill.pipelines.transforms.streams import DropRejects, KeepRejects
    from scenemill.schema.errors import InputError, Reject
    from scenemill.schema.graph import SceneGraph
    from scenemill.schema.image import ImageFile
    from scenemill.schema.question import Question
    from scenemill.schema.scene import Scene
    from scenemill.store.scenes import SceneStore

__version__ = "0.3.0"
__all__ = [
    "DropRejects",
    "ExtractScenes",
    "ImageFile",
    "InputError",
    "KeepRejects",
    "Lemmatize",
    "ParseQuestions",
    "Question",
    "ReadQuestions",
    "ReadSceneGraphs",
    "ReadScenes",
    "ReadyDetector",
    "Reject",
    "Run",
    "Scene",
    "SceneGraph",
    "SceneSettings",
    "SceneStore",
    "WriteScenes",
    "extract",
    "merge",
    "open_run",
    "run",
    "show",
]

_HOMES = {
    "api": ("Run", "extract", "merge", "open_run", "run"),
    "featurize.detector.settings": ("SceneSettings",),
    "featurize.ready.settings": ("ReadyDetector",),
    "pipelines.analysis.showing": ("show",),
    "pipelines.extraction.transform": ("ExtractScenes",),
    "pipelines.parsing.transform": ("ParseQuestions",),
    "pipelines.transforms.annotations": ("Lemmatize", "ReadQuestions", "ReadSceneGraphs"),
    "pipelines.transforms.stores": ("ReadScenes", "WriteScenes"),
    "pipelines.transforms.streams": ("DropRejects", "KeepRejects"),
    "schema.errors": ("InputError", "Reject"),
    "schema.graph": ("SceneGraph",),
    "schema.image": ("ImageFile",),
    "schema.question": ("Question",),
    "schema.scene": ("Scene",),
    "store.scenes": ("SceneStore",),
}


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
