"""A run's outputs, with its models loaded as they are needed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from scenemill.featurize.detector.folder import trained_images
from scenemill.parse.seq2graph.words import question_fault
from scenemill.pipelines.graph import STAGES
from scenemill.pipelines.run.fingerprints import input_key
from scenemill.pipelines.run.folder import CHECKSUMS, RECIPE, RunFolder
from scenemill.recipe import Recipe, load_recipe
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.program import Program
from scenemill.schema.question import ProgramQuestion, Question, Split
from scenemill.schema.scene import Scene
from scenemill.schema.vocabulary import Vocabulary
from scenemill.store import tables
from scenemill.store.dataset import Dataset
from scenemill.store.provenance import DETECTOR, SceneLayout, require_layout
from scenemill.store.records import read_table
from scenemill.store.scenes import SceneStore
from scenemill.train.evaluate.explanation import box_labels

if TYPE_CHECKING:  # torch loads with the first model, so that a wrong path is refused at once
    from scenemill.featurize.detector.inference.extractor import Extractor
    from scenemill.parse.seq2graph.parser import Parser
    from scenemill.train.reasoner.answering import Answerer

NO_SCENE = "no scene, so guessed"
UNPARSED = "cannot be parsed, so guessed"

_REMEMBERED = 50_000  # parses and answers, which the parts of a report share


class TrainedImageError(InputError):
    """No score may rest on an image that the detector trained on, or on val once it is learned."""


class Answers(NamedTuple):
    """An answer for each question, and a reject for each that had to be guessed."""

    answers: list[str]
    rejects: list[Reject]


@dataclass
class TrainedRun:
    """`outputs` are by stage. `scenes` names a store that is asked before the run's own."""

    folder: Path
    recipe: Recipe
    outputs: Mapping[str, Dataset]
    scenes: Path | None = None
    _programs: dict[str, Program] = field(default_factory=dict, init=False, repr=False)
    _answers: dict[tuple[Program, str], str] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def open(cls, folder: Path, scenes: Path | None = None) -> "TrainedRun":
        """Leaves out a stage that was made from other settings or outputs than the run has now."""
        record = RunFolder(folder)
        if not record.stages:
            raise InputError(f"{folder}: not the folder of a run; `scenemill run --out` makes one")
        outputs: dict[str, Dataset] = {}
        for stage in (stage for stage in STAGES if stage.name in record.stages):
            made = record.stages[stage.name]
            if not made.stale and all(
                name in outputs and outputs[name].digest(files) == used
                for name, files in stage.inputs.items()
                if (used := made.parts.get(input_key(name)))
            ):
                outputs[stage.name] = record.output(stage.name)
        return cls(record.folder, load_recipe(record.folder / RECIPE), outputs, scenes)

    def output(self, stage: str) -> Dataset:
        """Raises InputError if the run lacks it."""
        if stage not in self.outputs:
            raise InputError(f"{self.folder}: this run's stage {stage} is missing or stale")
        return self.outputs[stage]

    @cached_property
    def parser(self) -> "Parser":
        """The run's parser."""
        from scenemill.parse.seq2graph.parser import Parser

        return Parser.load(self.output("parser").folder)

    @cached_property
    def answerer(self) -> "Answerer":
        """The run's reasoner."""
        from scenemill.train.reasoner.answering import Answerer
        from scenemill.train.reasoner.word_source import WordSource

        # The recipe says where the word vectors are now, and the record which ones they were.
        folder, record = (
            self.output("reasoner").folder,
            RunFolder(self.folder).stages.get("reasoner"),
        )
        checksum = record.parts.get("reasoner.word_vectors.glove", "") if record else ""
        words = WordSource(self.recipe.reasoner.word_vectors, checksum, folder.parent / CHECKSUMS)
        return Answerer(folder, words)

    @cached_property
    def extractor(self) -> "Extractor":
        """The run's detector, with its settings. It must suit the reasoner."""
        from scenemill.featurize.detector.inference.extractor import Extractor
        from scenemill.featurize.ready.folder import open_detector

        folder, settings = self.output("detector").folder, self.recipe.scenes
        extractor = Extractor(open_detector(folder), settings)
        made_by = {DETECTOR: extractor.detector.digest}
        size, digest = extractor.vector_size, extractor.vocabulary.digest
        layout = SceneLayout(settings.kind, size, digest, made_by)
        self.answerer.require_layout(layout, folder)
        return extractor

    @cached_property
    def image_checksums(self) -> dict[str, str]:
        """The SHA-256 of each of the run's own images, by id."""
        checksums: dict[str, str] = {}
        for shard in self.output("ingest").paths(tables.IMAGES):
            ids, digests = read_table(shard, ["image_id", "sha256"]).to_pydict().values()
            checksums.update(zip(ids, digests, strict=True))
        return checksums

    @cached_property
    def store(self) -> SceneStore:
        """The run's own scenes."""
        return SceneStore(self.output("scenes").folder, verify=True)

    @cached_property
    def stores(self) -> list[SceneStore]:
        """The stores that questions are answered from. The first that has an image serves it."""
        if not self.scenes:
            return [self.store]
        own = self.outputs.get("scenes")  # a run may be passed on without them
        return [
            SceneStore(self.scenes, verify=True),
            *([self.store] if own and not own.missing_files() else []),
        ]

    def has_scene(self, image_id: str) -> bool:
        """Whether one of `stores` has the image."""
        return any(image_id in store for store in self.stores)

    def check_scenes(self) -> str:
        """Raises InputError unless the reasoner can read `scenes`. Returns how else they differ."""
        if not self.scenes:
            return ""
        store, trained = self.stores[0], self.answerer.layout
        if trained.provenance is None and store.layout.detector and "detector" in self.outputs:
            from scenemill.featurize.ready.folder import open_detector

            # A reasoner of format 1 does not name its detector, but its run has it.
            own = {DETECTOR: open_detector(self.outputs["detector"].folder).digest}
            trained = replace(trained, provenance=(store.layout.provenance or {}) | own)
        owner = f"the reasoner in {self.folder}"
        noticed = require_layout(store.recorded_layout, store.folder, trained, owner)
        return noticed or (
            "" if store.layout.provenance else f"their origin is {store.layout.origin}"
        )

    @cached_property
    def vocabulary(self) -> Vocabulary | None:
        """The labels of the stored vectors' columns. Visual vectors have none."""
        return None if self.store.layout.kind == "visual" else self.store.vocabulary

    def labels(self, scene: Scene) -> list[str]:
        """What each box of a stored scene is taken for."""
        return box_labels(scene, self.vocabulary)

    def balanced(self, split: Split) -> Iterator[Question]:
        """The balanced questions of one of the recipe's splits."""
        questions = self.output("ingest").records(tables.questions(split), Question)
        return (question for question in questions if question.balanced)

    def refuse_trained_images(self, image_ids: Iterable[str]) -> None:
        """Raises TrainedImageError if the run's detector, or the store's, trained on one."""
        detector = self.outputs.get("detector")
        trained = trained_images(detector.folder) if detector else set()
        ids = set(image_ids)
        if seen := self._learned_val_images & ids:
            cause = f"its reasoner trained on val, so it cannot be scored on image {min(seen)}"
            raise TrainedImageError(f"{self.folder}: {cause}")
        for store in self.stores:
            if seen := (trained | store.trained_images) & ids:
                cause = f"its detector trained on image {min(seen)}, so it cannot be scored there"
                raise TrainedImageError(f"{store.folder}: {cause}")

    @cached_property
    def _learned_val_images(self) -> set[str]:
        paths = (
            self.output("ingest").paths(tables.questions("val"))
            if self.recipe.trains_on_val
            else []
        )
        return {key for path in paths for key in read_table(path, ["image_id"])[0].to_pylist()}

    def parse(self, texts: Sequence[str]) -> list[Program]:
        """A text that the parser cannot take gets an empty program."""
        return _remembered(self._programs, texts, self._parse)

    def execute(self, programs: Sequence[Program], image_ids: Sequence[str]) -> list[str]:
        """A question without a scene gets the reasoner's guess, as one without a program does."""
        return _remembered(
            self._answers, list(zip(programs, image_ids, strict=True)), self._execute
        )

    def answer(self, questions: Sequence[Question], source: str) -> Answers:
        """Reads only each question's words and image."""
        programs = self.parse([question.text for question in questions])
        answers = self.execute(programs, [question.image_id for question in questions])
        return Answers(answers, self.guesses(questions, programs, source))

    def guesses(
        self, questions: Sequence[Question | ProgramQuestion], parsed: list[Program], source: str
    ) -> list[Reject]:
        """The questions that `execute` can only guess at."""
        rejects = []
        for question, program in zip(questions, parsed, strict=True):
            if not self.has_scene(question.image_id):
                rejects.append(Reject(source, question.question_id, NO_SCENE, question.image_id))
            elif not program:
                fault = f"it {question_fault(question.text)}"
                rejects.append(Reject(source, question.question_id, UNPARSED, fault))
        return rejects

    def _parse(self, texts: list[str]) -> list[Program]:
        return [parsed.program if parsed else () for parsed in self.parser.try_parse(texts)]

    def _execute(self, pairs: list[tuple[Program, str]]) -> list[str]:
        answers, left = [self.answerer.guess] * len(pairs), list(range(len(pairs)))
        for store in self.stores:
            rows = [row for row in left if pairs[row][1] in store]
            programs, image_ids = [pairs[row][0] for row in rows], [pairs[row][1] for row in rows]
            for row, answer in zip(
                rows, self.answerer.answer(programs, image_ids, store), strict=True
            ):
                answers[row] = answer
            left = [row for row in left if pairs[row][1] not in store]
        return answers


def _remembered[K, V](
    memory: dict[K, V], keys: Sequence[K], find: Callable[[list[K]], list[V]]
) -> list[V]:
    """Finds each new key's value once, in one call."""
    if len(memory) > _REMEMBERED:
        memory.clear()
    if new := [key for key in dict.fromkeys(keys) if key not in memory]:
        memory.update(zip(new, find(new), strict=True))
    return [memory[key] for key in keys]
