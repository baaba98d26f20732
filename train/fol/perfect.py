"""∇-FOL's perfect model: the logic, with gold scene graphs for eyes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from scenemill.schema.graph import SceneGraph
from scenemill.schema.program import NAME, Operation, Program
from scenemill.schema.spellings import spell_option
from scenemill.schema.vocabulary import Ontology
from scenemill.train.fol.facts import Facts
from scenemill.train.fol.gold import GoldOracle
from scenemill.train.fol.logic import evaluate
from scenemill.train.reasoner.concepts.encoding import encode_programs

NO_ANSWER = "unknown"
"""Said when there is nothing to answer from."""


class Problem(NamedTuple):
    """All that the perfect model sees. The text only decides between `wood` and `wooden`."""

    text: str
    program: Program
    graph: SceneGraph


@torch.inference_mode()
def answer(problems: Sequence[Problem], ontology: Ontology) -> list[str]:
    """The answers to one batch, in GQA's spelling."""
    if not problems:
        return []
    graphs = {problem.graph.image_id: problem.graph for problem in problems}
    facts = {image_id: Facts(graph, ontology) for image_id, graph in graphs.items()}
    images = [facts[problem.graph.image_id] for problem in problems]
    oracle = GoldOracle(images)
    programs = encode_programs([problem.program for problem in problems], oracle.codes)
    verdicts = evaluate(programs, oracle)
    roots, owners = programs.offsets[:-1], programs.owners
    answers = ["yes" if p > math.log(0.5) else "no" for p in verdicts.truth[roots].tolist()]
    attention = verdicts.attention.numpy()
    for _, rows, options, scores in verdicts.choices:
        best = options[np.arange(len(rows)), scores.argmax(1).numpy()]
        for row, code in zip(rows.tolist(), best.tolist(), strict=True):
            index = owners[row]
            text, (root, *_), _ = problems[index]
            word = oracle.words[code]
            if root.attribute == NAME or root.operation == Operation.CHOOSE:
                meant = attention[[row + position for position in root.inputs]].max(0)
                word = _spell_name(word, images[index], meant)
            elif root.concepts:
                word = spell_option(word, text)
            answers[index] = word or NO_ANSWER
    return answers


def _spell_name(lemma: str, image: Facts, attention: np.ndarray) -> str:
    """Singular or plural, as the graph has it for the object that the question means."""
    bearers = [index for index, other in enumerate(image.lemmas) if other == lemma]
    return image.names[bearers[attention[bearers].argmax()]] if bearers else lemma
