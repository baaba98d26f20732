"""`scenemill lemmatize`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from scenemill.cli.output import format_value


class Kind(StrEnum):
    """What the labels are."""

    NAME = "name"
    ATTRIBUTE = "attribute"


def lemmatize(
    file: Annotated[Path, typer.Argument(help="A text file with one label a line.")],
    kind: Annotated[Kind, typer.Option(help="Object names, or attributes.")] = Kind.NAME,
) -> None:
    """Print each label, a tab, and its lemma."""
    from scenemill.featurize.vocabulary.lemmas import attribute_lemma, name_lemma
    from scenemill.sources.lines import stream_lines

    lemma_of = name_lemma if kind is Kind.NAME else attribute_lemma
    for _, line in stream_lines(file):
        label = line.replace("\t", " ")
        sys.stdout.write(f"{format_value(label)}\t{format_value(lemma_of(label))}\n")
