"""`scenemill oracle`."""

from pathlib import Path
from typing import Annotated

import typer

from scenemill.cli.output import Force, JsonFlag, print_figures, print_table

_ONTOLOGY_HELP = (
    "GQA's ontology files, or a run's vocabulary stage. Without it, only what the programs "
    "spell out is known, and most hypernyms are not."
)


def oracle(
    questions: Annotated[Path, typer.Option(help="GQA questions with their programs.")],
    scene_graphs: Annotated[Path, typer.Option(help="GQA scene graphs of the same images.")],
    out: Annotated[Path, typer.Option(help="The predictions, as a GQA submission.")],
    ontology: Annotated[Path | None, typer.Option(metavar="DIR", help=_ONTOLOGY_HELP)] = None,
    force: Force = False,
    as_json: JsonFlag = False,
) -> None:
    """Answer questions from gold scene graphs, with no training."""
    from scenemill.featurize.vocabulary.ontology import read_ontology
    from scenemill.pipelines.analysis.predicting import check_predictions
    from scenemill.train.fol.job import answer_file

    check_predictions(out, [questions, scene_graphs], force)
    known = read_ontology(ontology) if ontology else None
    outcome = answer_file(questions, scene_graphs, known, out)
    unanswered = outcome.unanswered.total()
    figures = {
        "questions": outcome.answered + unanswered,
        "answered": outcome.answered,
        "unanswered": unanswered,
        "graph_rejects": outcome.graph_rejects,
        "ontology": str(ontology or "mined from the programs' wording; few hypernyms"),
    }
    print_figures(figures | {"reasons": outcome.unanswered} if as_json else figures, as_json)
    if unanswered and not as_json:
        rows = [(count, outcome.examples[why]) for why, count in outcome.unanswered.most_common()]
        print_table("Unanswered", ["questions", "such as"], rows)
