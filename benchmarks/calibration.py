"""Compares the five calibration settings of CCO, and ∇-FOL with and without its calibration.

RUN must have finished the shards stage. Every row takes its other `[reasoner]` settings from the
run's recipe, stops early as the reasoner stage does, and answers the scored split from gold
programs. The last row is CCO trained and tested with each question given another image's scene.
"""

import statistics
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from measuring import report

from scenemill.cli.output import JsonFlag
from scenemill.pipelines.run.folder import RECIPE, RunFolder
from scenemill.recipe import load_recipe
from scenemill.schema.question import ProgramQuestion
from scenemill.store import tables
from scenemill.store.examples import read_examples
from scenemill.store.scenes import SceneStore
from scenemill.train.reasoner.answering import Answerer
from scenemill.train.reasoner.saved import save_reasoner
from scenemill.train.reasoner.settings import ReasonerSettings
from scenemill.train.reasoner.shard_folder import read_concept_table
from scenemill.train.reasoner.training import choose_validation, train_reasoner

OTHER_SCENES = "other-scenes"
_CCO = {"model": "cco", "concepts": "calibrated", "merges": "calibrated", "top_down": False}
ROWS: dict[str, dict[str, Any]] = {
    "cco-baseline": {"concepts": "normalised", "merges": "averaged"},
    "cco-operations": {"concepts": "normalised"},
    "cco-unnormalised": {"concepts": "unnormalised"},
    "cco-concepts": {"merges": "averaged"},
    "cco": {},
    "fol-base": {"model": "fol"},
    "fol-calibrated": {"model": "fol", "top_down": True},
    OTHER_SCENES: {},
}


def main(
    run: Path,
    seeds: Annotated[int, typer.Option(min=2)] = 3,
    only: Annotated[list[str] | None, typer.Option(help=f"Of {', '.join(ROWS)}.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Accuracy in percent: each seed's, their mean and their standard deviation."""
    if unknown := set(only or ()) - ROWS.keys():
        raise typer.BadParameter(f"no row {min(unknown)}", param_hint="--only")
    recipe, folder = load_recipe(run / RECIPE), RunFolder(run)
    if not (split := recipe.scored_split):
        raise typer.BadParameter("its recipe has neither testdev nor val", param_hint="RUN")
    records = folder.output("programs").records(tables.questions(split), ProgramQuestion)
    questions = [question for question in records if question.balanced]
    rows = {}
    for name in only or ROWS:
        values = recipe.reasoner.model_dump() | _CCO | ROWS[name]
        each = (ReasonerSettings(**values | {"seed": seed}) for seed in range(seeds))
        scores = [accuracy(folder, one, questions, name == OTHER_SCENES) for one in each]
        rows[name] = {
            "mean": round(statistics.mean(scores), 2),
            "deviation": round(statistics.stdev(scores), 2),
            "seeds": [round(score, 2) for score in scores],
        }
        typer.echo(f"{name}: {rows[name]}", err=True)
    report({"split": split, "questions": len(questions), "rows": rows}, as_json)


def accuracy(
    run: RunFolder, settings: ReasonerSettings, questions: list[ProgramQuestion], swapped: bool
) -> float:
    """Trains one reasoner and scores it."""
    shards, store = run.output("shards"), SceneStore(run.output("scenes").folder)
    splits = read_examples(shards, "train"), read_examples(shards, "val")
    train, val, _ = choose_validation(*splits, settings)
    images = np.array([question.image_id for question in questions])
    if swapped:
        train, val = (replace(part, scenes=others(part.scenes)) for part in (train, val))
        images = others(images)
    table = read_concept_table(shards, store)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save_reasoner(folder, *train_reasoner(table, train, val, store, settings, folder / "state"))
        programs = [question.program for question in questions]
        answers = Answerer(folder).answer(programs, images.tolist(), store)
    return 100 * statistics.mean(a == q.answer for a, q in zip(answers, questions, strict=True))


def others(images: np.ndarray) -> np.ndarray:
    """For each image another of the same split, and always the same one."""
    distinct, places = np.unique(images, return_inverse=True)
    ring = np.random.default_rng(0).permutation(len(distinct))
    return distinct[np.roll(ring, 1)[ring.argsort()]][places]


if __name__ == "__main__":
    typer.run(main)
