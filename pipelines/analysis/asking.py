"""Questions about one image, answered with their traces."""

import os
from collections.abc import Sequence
from pathlib import Path

from scenemill.parse.seq2graph.words import check_question
from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.image import ImageFile
from scenemill.schema.scene import Scene
from scenemill.sources.images import UnreadableImageError, read_header
from scenemill.store.scenes import SceneLayout
from scenemill.train.evaluate.explanation import Explanation, box_labels, explain

type Location = str | os.PathLike[str]


def ask(
    image: Location, questions: str | Sequence[str], run: Location, html: Location | None = None
) -> list[Explanation]:
    """An explained answer for each question, from the run in the folder `run`.

    With `html`, also writes a page that draws each step on the image. Raises InputError.
    """
    texts = [questions] if isinstance(questions, str) else list(questions)
    for text in texts:
        check_question(text)
    if not (path := Path(image)).is_file():
        raise InputError(f"{path}: {'a folder, not an image' if path.is_dir() else 'no such file'}")
    if html and (Path(html).is_dir() or Path(html).resolve() == path.resolve()):
        raise InputError(f"{html}: a folder or the image itself; name a file to write")
    file = ImageFile(path.stem, str(path))
    try:
        header = read_header(file)
    except UnreadableImageError as error:
        raise InputError(str(error)) from error
    trained = TrainedRun.open(Path(run))
    if "detector" in trained.outputs:
        scene, labels = _detected(trained, file)
    else:
        scene, labels = _stored(trained, file, (header.width, header.height))
    explanations = explain_answers(trained, texts, scene, labels)
    if html:
        from scenemill.pipelines.analysis.pages import Picture, write_page

        picture = Picture.of(scene, file)
        write_page(Path(html), "ask", name=path.name, picture=picture, explanations=explanations)
    return explanations


def explain_answers(
    run: TrainedRun, texts: Sequence[str], scene: Scene, labels: list[str]
) -> list[Explanation]:
    """Parses the texts, and traces them on one scene."""
    parsed = run.parser.parse(texts)
    traces = run.answerer.trace([each.program for each in parsed], [scene] * len(texts))
    return [explain(*row, scene, labels) for row in zip(texts, parsed, traces, strict=True)]


def _detected(run: TrainedRun, file: ImageFile) -> tuple[Scene, list[str]]:
    """The extractor rounds its vectors as a store does, so a batch run gives the same answer."""
    # Imported here, since detectron2 is slow to load and not every run has a detector.
    from scenemill.featurize.detector.extraction import Extractor

    folder, settings = run.output("detector").folder, run.recipe.scenes
    extractor = Extractor(folder, settings)
    layout = SceneLayout(settings.kind, extractor.vector_size, extractor.vocabulary.digest)
    run.answerer.require_layout(layout, folder)
    (found,) = extractor.detections([file])
    if isinstance(found, Reject):
        raise InputError(f"{file}: {found.reason}")
    if settings.kind == "visual":
        return found.scene, [extractor.vocabulary.classes.names[c] for c in found.classes]
    return found.scene, box_labels(found.scene, extractor.vocabulary)


def _stored(run: TrainedRun, file: ImageFile, size: tuple[int, int]) -> tuple[Scene, list[str]]:
    scene = run.store.get(file.image_id)
    if scene is None or (scene.width, scene.height) != size or not len(scene.boxes):
        raise InputError(
            f"{file}: the run {run.folder} has no detector, so it can only look its own images "
            f"up by name, and has no boxes for a {size[0]} by {size[1]} image {file.image_id}"
        )
    return scene, run.labels(scene)
