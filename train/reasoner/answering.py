"""Answers from a trained reasoner."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import batched, islice
from pathlib import Path

import torch

from scenemill.featurize.device import default_device
from scenemill.io.paths import as_path
from scenemill.schema.errors import InputError
from scenemill.schema.program import SIGNATURES, Program
from scenemill.schema.scene import Scene
from scenemill.store.provenance import SceneLayout, require_layout
from scenemill.store.scenes import SceneStore
from scenemill.train.cco.calibration import step_weights
from scenemill.train.cco.model import Cco
from scenemill.train.reasoner.concepts.encoding import Encoder
from scenemill.train.reasoner.concepts.table import UNKNOWN
from scenemill.train.reasoner.concepts.unseen import with_unseen
from scenemill.train.reasoner.modeling.base import RULED_OUT, Outcome
from scenemill.train.reasoner.models import execute, widened
from scenemill.train.reasoner.saved import load_reasoner, word_vector_checksum
from scenemill.train.reasoner.scenes import SceneBatch
from scenemill.train.reasoner.traces import Candidate, StepTrace, Trace
from scenemill.train.reasoner.word_source import WordSource

CANDIDATES = 4


class Answerer:
    """The reasoner in `folder`, on CUDA when present.

    New words' vectors come from `words`, or else from where training found its own.
    """

    def __init__(self, folder: str | os.PathLike[str], words: WordSource | None = None) -> None:
        self.folder = as_path(folder)
        self.device = default_device()
        self.model = load_reasoner(self.folder, self.device)
        words = words or WordSource(self.model.settings.word_vectors, "")
        self._words = replace(words, checksum=word_vector_checksum(self.folder) or words.checksum)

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
        self.require_layout(store.recorded_layout, store.folder)
        # The vocabulary's digest covers only the vectors' columns, and gold scenes have edges too.
        relations = self.model.table.relations
        if store.layout.kind == "gold" and store.vocabulary.relations.names != relations:
            raise InputError(f"{store.folder}: its relations are not those of {self.folder}")
        for program, image_id in zip(programs, image_ids, strict=True):
            if program and image_id not in store:
                raise InputError(f"{store.folder}: no scene for the image {image_id}")
        answers = [self.guess] * len(programs)
        # Questions on one image run together, so that its scene is read and embedded once.
        # Where there is more than one batch, so do scenes of one size, which need no padding.
        many = len(programs) > self.model.settings.batch_size
        boxes = dict(zip(store, store.box_counts.tolist(), strict=True)) if many else {}
        keys = [(boxes.get(image_id, 0), image_id) for image_id in image_ids]
        order = sorted(range(len(programs)), key=keys.__getitem__)
        read = lru_cache(maxsize=1)(store.read)
        for rows, spelled, _ in self._run(programs, order, lambda row: read(image_ids[row])):
            for row, answer in zip(rows, spelled, strict=True):
                answers[row] = answer
        return answers

    def trace(self, programs: Sequence[Program], scenes: Sequence[Scene]) -> list[Trace]:
        """The same answers as `answer`, with their steps. Check the scenes' layout first."""
        for scene, _ in zip(scenes, programs, strict=True):
            if (size := scene.vectors.shape[1]) != self.layout.size:
                wanted = f"the reasoner in {self.folder} needs {self.layout.size}"
                raise InputError(
                    f"image {scene.image_id}: its vectors have {size} numbers, but {wanted}"
                )
        traces = [Trace(self.guess, ())] * len(programs)
        for rows, answers, outcome in self._run(programs, range(len(programs)), scenes.__getitem__):
            found = _step_traces(outcome)
            ranked = self._candidates(outcome)
            for row, answer, candidates in zip(rows, answers, ranked, strict=True):
                steps = tuple(
                    StepTrace(logit, weight, tuple(scores[: len(scenes[row].boxes)]))
                    if SIGNATURES[step.operation].output == "objects"
                    else StepTrace(None, None, None)
                    for step, (logit, weight, scores) in zip(programs[row], found, strict=False)
                )
                traces[row] = Trace(answer, steps, candidates)
        return traces

    @property
    def weighs_steps(self) -> bool:
        """Whether its merges are calibrated, as only CCO's can be."""
        return isinstance(self.model, Cco) and self.model.weights is not None

    @torch.no_grad()
    def weight_logits(self, programs: Sequence[Program]) -> dict[Program, list[float]]:
        """By program, those of `trace`, which need no scene. For a reasoner that `weighs_steps`."""
        distinct = list(filter(None, dict.fromkeys(programs)))
        encoder = self._encoder(distinct)
        found: dict[Program, list[float]] = {}
        assert isinstance(self.model, Cco) and self.model.weights
        for some in batched(distinct, self.model.settings.batch_size):
            logits = self.model.weights(encoder.programs(some), self.model.concepts.vectors)
            steps = iter(logits[:, 0].tolist())
            found |= {program: list(islice(steps, len(program))) for program in some}
        return found

    def _candidates(self, outcome: Outcome) -> Iterator[tuple[Candidate, ...]]:
        """Concepts that share a spelling add up. An answer that is ruled out is none."""
        spellings, logits = self.model.table.spellings, outcome.logits
        each = (
            logits.softmax(1) * (logits > RULED_OUT / 2) * (self.model.spelling.concepts != UNKNOWN)
        )
        summed = each.new_zeros(len(each), len(spellings))
        summed.index_add_(1, self.model.spelling.spellings, each)
        best = summed.topk(min(CANDIDATES, len(spellings)))
        for indices, values in zip(best.indices.tolist(), best.values.tolist(), strict=True):
            yield tuple(
                Candidate(spellings[i], p) for i, p in zip(indices, values, strict=True) if p
            )

    def _encoder(self, programs: Sequence[Program]) -> Encoder:
        """Widens the model to any new concepts, and keeps it, so that a word is looked up once."""
        table = with_unseen(self.model.table, programs)
        if table is not self.model.table:
            self.model = widened(self.model, table, self._words.checked)
        return Encoder(table)

    @torch.no_grad()
    def _run(
        self, programs: Sequence[Program], rows: Sequence[int], scene: Callable[[int], Scene]
    ) -> Iterator[tuple[tuple[int, ...], list[str], Outcome]]:
        """Some of the rows at a time, with their answers. Empty programs are left out."""
        encoder = self._encoder(programs)
        model, table = self.model, self.model.table
        for some in batched((row for row in rows if programs[row]), model.settings.batch_size):
            scenes = SceneBatch.of(list(map(scene, some))).to(self.device)
            outcome = execute(model, encoder.programs([programs[row] for row in some]), scenes)
            scores, indices = outcome.logits.max(1)
            best = (table.answers[index] for index in indices.tolist())
            answers = [
                self.guess
                if score < RULED_OUT / 2 or answer.concept == UNKNOWN
                else table.spellings[answer.spelling]
                for score, answer in zip(scores.tolist(), best, strict=True)
            ]
            yield some, answers, outcome


def _step_traces(outcome: Outcome) -> Iterator[tuple[float | None, float | None, list[float]]]:
    scores, logits = outcome.scores.tolist(), outcome.weight_logits
    if logits is None:
        return ((None, None, row) for row in scores)
    return zip(logits.tolist(), step_weights(logits).tolist(), scores, strict=True)
