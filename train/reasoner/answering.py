"""Answers from a trained reasoner."""

from collections.abc import Sequence
from itertools import batched
from pathlib import Path

import torch

from scenemill.featurize.device import default_device
from scenemill.schema.errors import InputError
from scenemill.schema.program import Program
from scenemill.store.scenes import SceneStore
from scenemill.train.cco.executor import RULED_OUT, execute
from scenemill.train.reasoner.concepts import UNKNOWN_FIRST, UNKNOWN_SECOND, option_terms
from scenemill.train.reasoner.encoding import Encoder
from scenemill.train.reasoner.saved import load_reasoner
from scenemill.train.reasoner.scenes import read_scenes, require_layout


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

    @torch.no_grad()
    def answer(
        self, programs: Sequence[Program], image_ids: Sequence[str], store: SceneStore
    ) -> list[str]:
        """An answer in GQA's spelling for each program and image. An empty program gets `guess`."""
        require_layout(store, self.model.layout, f"the reasoner in {self.folder}")
        pairs = enumerate(zip(programs, image_ids, strict=True))
        asked = [(row, program, image_id) for row, (program, image_id) in pairs if program]
        for _, _, image_id in asked:
            if image_id not in store:
                raise InputError(f"{store.folder}: no scene for the image {image_id}")
        answers = [self.guess] * len(programs)
        for batch in batched(asked, self.model.settings.batch_size):
            rows, some, ids = zip(*batch, strict=True)
            scenes = read_scenes(store, ids, self.device)
            scores, best = execute(self.model, self.encoder.programs(some), scenes).logits.max(1)
            results = zip(rows, scores.tolist(), best.tolist(), strict=True)
            for row, score, index in results:
                if score > RULED_OUT / 2:
                    answers[row] = self._spell(index, programs[row])
        return answers

    def _spell(self, index: int, program: Program) -> str:
        table = self.model.table
        answer = table.answers[index]
        if answer.concept in (UNKNOWN_FIRST, UNKNOWN_SECOND):
            return option_terms(program)[answer.concept - UNKNOWN_FIRST].word or self.guess
        return table.spellings[answer.spelling]
