"""Answers from a trained reasoner."""

from collections.abc import Callable, Iterator, Sequence
from itertools import batched
from pathlib import Path

import torch

from scenemill.featurize.device import default_device
from scenemill.schema.errors import InputError
from scenemill.schema.program import SIGNATURES, Operation, Program
from scenemill.schema.scene import Scene
from scenemill.store.scenes import SceneLayout, SceneStore
from scenemill.train.cco.calibration import MOST_WEIGHT
from scenemill.train.cco.executor import RULED_OUT, Outcome, execute
from scenemill.train.reasoner.concepts import UNKNOWN_FIRST, UNKNOWN_SECOND, option_terms
from scenemill.train.reasoner.encoding import OPERATIONS, Encoder
from scenemill.train.reasoner.saved import load_reasoner
from scenemill.train.reasoner.scenes import pad_scenes, require_layout
from scenemill.train.reasoner.traces import Magnitude, StepTrace, Trace


class Answerer:
    """The reasoner in `folder`, on CUDA when present."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.device = default_device()
        self.model = load_reasoner(folder, self.device)
        self.encoder = Encoder(self.model.table)

    @property
    def guess(self) -> str:
        """The commonest training answer, which is given when there is nothing to go on."""
        return self.model.table.commonest_answer

    @property
    def layout(self) -> SceneLayout:
        """The kind, size and vocabulary of the scenes that it was trained on."""
        return self.model.layout

    def require_layout(self, layout: SceneLayout, source: Path) -> None:
        """Raises InputError, naming `source`, unless it can read scenes of this layout."""
        require_layout(layout, source, self.layout, f"the reasoner in {self.folder}")

    def answer(
        self, programs: Sequence[Program], image_ids: Sequence[str], store: SceneStore
    ) -> list[str]:
        """An answer in GQA's spelling for each program and image. An empty program gets `guess`."""
        self.require_layout(store.layout, store.folder)
        for program, image_id in zip(programs, image_ids, strict=True):
            if program and image_id not in store:
                raise InputError(f"{store.folder}: no scene for the image {image_id}")
        answers = [self.guess] * len(programs)
        for rows, spelled, _ in self._run(programs, lambda row: store[image_ids[row]]):
            for row, answer in zip(rows, spelled, strict=True):
                answers[row] = answer
        return answers

    def trace(self, programs: Sequence[Program], scenes: Sequence[Scene]) -> list[Trace]:
        """The same answers as `answer`, with their steps. Check the scenes' layout first."""
        traces = [Trace(self.guess, ())] * len(programs)
        for rows, answers, outcome in self._run(programs, scenes.__getitem__):
            weights = outcome.weights.tolist()
            logits = (outcome.weights.double() / MOST_WEIGHT).logit(1e-12).tolist()
            if not self.model.weights:
                weights = logits = [None] * len(weights)
            found = zip(logits, weights, outcome.scores.tolist(), strict=True)
            for row, answer in zip(rows, answers, strict=True):
                steps = tuple(
                    StepTrace(logit, weight, tuple(scores[: len(scenes[row].boxes)]))
                    if SIGNATURES[step.operation].output == "objects"
                    else StepTrace(None, None, None)
                    for step, (logit, weight, scores) in zip(programs[row], found, strict=False)
                )
                traces[row] = Trace(answer, steps)
        return traces

    def magnitudes(self) -> list[Magnitude]:
        """Of the names and attributes that training met; none unless concepts are calibrated."""
        if self.model.settings.concepts != "calibrated":
            return []
        learned = self.model.concepts.log_magnitudes[OPERATIONS.index(Operation.QUERY)].exp()
        return [
            Magnitude(concept.term.word, magnitude, concept.uses)
            for concept, magnitude in zip(self.model.table.concepts, learned.tolist(), strict=True)
            if concept.uses and concept.term.kind in ("name", "attribute")
        ]

    @torch.no_grad()
    def _run(
        self, programs: Sequence[Program], scene: Callable[[int], Scene]
    ) -> Iterator[tuple[tuple[int, ...], list[str], Outcome]]:
        asked = (row for row, program in enumerate(programs) if program)
        for rows in batched(asked, self.model.settings.batch_size):
            some = [programs[row] for row in rows]
            scenes = pad_scenes(list(map(scene, rows)), self.device)
            outcome = execute(self.model, self.encoder.programs(some), scenes)
            scores, best = outcome.logits.max(1)
            answers = [
                self._spell(index, program) if score > RULED_OUT / 2 else self.guess
                for program, score, index in zip(some, scores.tolist(), best.tolist(), strict=True)
            ]
            yield rows, answers, outcome

    def _spell(self, index: int, program: Program) -> str:
        table = self.model.table
        answer = table.answers[index]
        if answer.concept in (UNKNOWN_FIRST, UNKNOWN_SECOND):
            return option_terms(program)[answer.concept - UNKNOWN_FIRST].word or self.guess
        return table.spellings[answer.spelling]
