"""`scenemill ask`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scenemill.cli.output import Force, JsonFlag, format_value, print_json, print_table
from scenemill.cli.predict import Run

if TYPE_CHECKING:
    from scenemill.train.evaluate.explanation import ExplainedStep


def ask(
    image: Annotated[Path, typer.Argument(metavar="IMAGE")],
    questions: Annotated[list[str], typer.Argument(metavar='"QUESTION"...')],
    run: Run,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw each step on the image.")
    ] = None,
    force: Force = False,
    as_json: JsonFlag = False,
) -> None:
    """Answer or decline questions about an image, and show each step's weight and best boxes."""
    from msgspec import to_builtins

    from scenemill.pipelines.analysis import asking

    explanations = asking.ask(image, questions, run, html, force)
    if as_json:
        print_json({"image": str(image), "answers": to_builtins(explanations)})
        return
    for found in explanations:
        print(f"Question: {format_value(found.question)}")
        if found.declined:
            print(f"Declined: {format_value(found.declined)}")
        else:
            others = ", ".join(f"{c.answer} {c.probability:.2f}" for c in found.alternatives)
            print(f"Answer:   {format_value(found.answer)}")
            print(
                f"Chances:  {found.probability:.2f}"
                + f"; then {format_value(others)}" * bool(others)
            )
        print(f"Program:  {format_value(found.program)}, confidence {found.confidence:.2f}")
        headers = ["", "step", "of", "weight", "best boxes: score, label, corners"]
        print_table("", headers, map(_row, found.steps))
    if html:
        print(f"The steps are drawn in {format_value(html)}")


def _row(step: "ExplainedStep") -> tuple[object, ...]:
    boxes = [f"{b.score:6.2f}  {b.label}  {[round(x) for x in b.box]}" for b in step.boxes]
    weight = "" if step.weight is None else step.weight
    return step.number, step.step, ", ".join(map(str, step.inputs)), weight, "\n".join(boxes)
