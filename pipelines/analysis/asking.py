"""Questions about one image, answered with their traces."""

from collections.abc import Sequence
from pathlib import Path

from scenemill.io.files import sha256
from scenemill.io.paths import Location, as_path
from scenemill.parse.faithfulness import unfaithful
from scenemill.parse.seq2graph.words import check_question
from scenemill.pipelines.analysis.pages import Picture, check_page, write_page
from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.image import ImageFile
from scenemill.schema.program import Program
from scenemill.schema.scene import Scene
from scenemill.sources.images import UnreadableImageError, read_header
from scenemill.train.evaluate.explanation import Explanation, box_labels, explain
from scenemill.train.reasoner.concepts.unseen import with_unseen
from scenemill.train.reasoner.presumptions import NameMatcher


def ask(
    image: Location,
    questions: str | Sequence[str],
    run: Location | TrainedRun,
    html: Location | None = None,
    force: bool = False,
) -> list[Explanation]:
    """Answers or declines each question, and says why, from the run in the folder `run`.

    With `html`, also writes a page that draws each step on the image. Raises InputError.
    """
    texts = [questions] if isinstance(questions, str) else list(questions)
    for text in texts:
        check_question(text)
    if not (path := as_path(image)).is_file():
        raise InputError(f"{path}: {'a folder, not an image' if path.is_dir() else 'no such file'}")
    if page := as_path(html) if html else None:
        check_page(page, [path], force)
    file = ImageFile(path.stem, str(path))
    try:
        header = read_header(file)
    except UnreadableImageError as error:
        raise InputError(str(error)) from error
    trained = run if isinstance(run, TrainedRun) else TrainedRun.open(as_path(run))
    for stage in ("parser", "reasoner"):
        trained.output(stage)
    if scene := _stored(trained, path, (header.width, header.height)):
        labels = trained.labels(scene)
    elif "detector" in trained.outputs:
        scene, labels = _detected(trained, file)
    else:
        raise InputError(
            f"{path}: the run {trained.folder} has no detector, so it answers only about "
            "its own images, and has no boxes for this one"
        )
    explanations = explain_answers(trained, texts, scene, labels, may_decline=True)
    if page:
        from scenemill.train.cco.calibration import MOST_WEIGHT

        values = {"name": path.name, "picture": Picture.of(scene, file), "most_weight": MOST_WEIGHT}
        write_page(page, "ask", explanations=explanations, **values)
    return explanations


def explain_answers(
    run: TrainedRun,
    texts: Sequence[str],
    scene: Scene,
    labels: list[str],
    may_decline: bool = False,
) -> list[Explanation]:
    """Parses the texts, and traces them on one scene."""
    parsed = run.parser.parse(texts)
    programs = [each.program for each in parsed]
    traces = run.answerer.trace(programs, [scene] * len(texts))
    reasons = _reasons(run, texts, programs, scene) if may_decline else [None] * len(texts)
    rows = zip(texts, parsed, traces, reasons, strict=True)
    return [explain(text, own, trace, scene, labels, reason) for text, own, trace, reason in rows]


def _reasons(
    run: TrainedRun, texts: Sequence[str], programs: list[Program], scene: Scene
) -> list[str | None]:
    """For each question, why it cannot be answered. Visual vectors do not say what is absent."""
    matcher = NameMatcher(with_unseen(run.answerer.model.table, programs))
    labelled = run.answerer.layout.kind != "visual"
    reasons = []
    for text, program in zip(texts, programs, strict=True):
        reason = unfaithful(text, program, run.parser.lexicon)
        if not reason and labelled and (names := matcher.unmatched(program, scene.vectors)):
            reason = f"no box matches {' or '.join(map(repr, names))}"
        reasons.append(reason)
    return reasons


def _detected(run: TrainedRun, file: ImageFile) -> tuple[Scene, list[str]]:
    """The extractor rounds its vectors as a store does, so a batch run gives the same answer."""
    extractor = run.extractor
    (scene,) = extractor.scenes([file])
    if isinstance(scene, Reject):
        raise InputError(f"{file}: {scene.reason}")
    return scene, box_labels(
        scene, None if run.recipe.scenes.kind == "visual" else extractor.vocabulary
    )


def _stored(run: TrainedRun, path: Path, size: tuple[int, int]) -> Scene | None:
    """The scene of one of the run's own images, which spares loading the detector."""
    if "detector" not in run.outputs:
        checksums = run.image_checksums
        # Only an image whose file the run never read goes by its name.
        image_id = _same_bytes(path, checksums) or (None if path.stem in checksums else path.stem)
    else:
        try:
            image_id = _same_bytes(path, run.image_checksums)
        except InputError:
            return None  # a run may be passed on without its data
        if image_id and run.output("scenes").missing_files():
            return None
    scene = run.store.get(image_id) if image_id else None
    return scene if scene and (scene.width, scene.height) == size and len(scene.boxes) else None


def _same_bytes(path: Path, checksums: dict[str, str]) -> str | None:
    """Of several images with the file's bytes, its namesake comes first."""
    own = sha256(path)
    return next((key for key in (path.stem, *checksums) if checksums.get(key) == own), None)
