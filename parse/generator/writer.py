"""A trained reverse model: programs in, questions out."""

import os
from collections.abc import Sequence
from pathlib import Path

from scenemill.featurize.device import default_device
from scenemill.io.paths import as_path
from scenemill.parse.generator.constraints import WordingRules
from scenemill.parse.generator.tokens import token
from scenemill.parse.generator.wording import Wordings
from scenemill.parse.seq2graph.actions import fillings
from scenemill.parse.seq2graph.decoding import batches_by_length, decode
from scenemill.parse.seq2graph.encoder import Encoder
from scenemill.parse.seq2graph.folder import (
    LEXICON,
    WEIGHTS,
    load_weights,
    read_plan,
    require_rows,
    save_network,
)
from scenemill.parse.seq2graph.network import Network
from scenemill.parse.seq2graph.parser import Parser
from scenemill.parse.seq2graph.settings import Architecture
from scenemill.parse.seq2graph.words import Words
from scenemill.schema.errors import InputError
from scenemill.schema.program import Program, to_tree
from scenemill.store.verification import require_intact

WRITER = "writer"
"""The writer's folder inside the parser's."""

_CANDIDATES = 16


class QuestionWriter:
    """Writes questions, and has the parser check them. A new one has random weights."""

    def __init__(self, architecture: Architecture, wordings: Wordings, parser: Parser) -> None:
        self.wordings = wordings
        self.parser = parser
        encoder = Encoder(architecture, wordings.features, None)
        self.network = Network(architecture, encoder, WordingRules(len(wordings.words)))
        self.network.to(default_device()).eval()

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "QuestionWriter":
        """Reads a parser's folder."""
        folder = as_path(folder)
        parser, own = Parser.load(folder), folder / WRITER
        architecture, wordings = read_plan(own, Wordings, "question writer")
        require_rows(own, architecture, len(wordings.features) + len(wordings.words))
        writer = cls(architecture, wordings, parser)
        load_weights(own, writer.network)
        require_intact(folder, f"{WRITER}/{WEIGHTS}", f"{WRITER}/{LEXICON}")
        return writer

    def save(self, folder: Path) -> None:
        """Adds the writer to a parser's folder."""
        save_network(folder / WRITER, self.network, self.wordings)

    def write(self, programs: Sequence[Program]) -> list[str]:
        """For each program, the likeliest question that parses back to it, or else the likeliest.

        The order of options and sides follows from the program alone, so it gives no answer away.
        """
        distinct = list(dict.fromkeys(programs))
        written = dict(zip(distinct, self.write_unchecked(distinct), strict=True))
        right = self.parses_back(list(written.values()), distinct)
        wrong = [program for program, is_right in zip(distinct, right, strict=True) if not is_right]
        others = zip(wrong, self._candidates(wrong, _CANDIDATES), strict=True)
        pairs = [(text, program) for program, texts in others for text in reversed(texts)]
        right = self.parses_back([text for text, _ in pairs], [program for _, program in pairs])
        for (text, program), is_right in zip(pairs, right, strict=True):
            if is_right:
                written[program] = text
        return [written[program] for program in programs]

    def write_unchecked(self, programs: Sequence[Program]) -> list[str]:
        """Greedy, without the parser's help."""
        return [texts[0] for texts in self._candidates(programs, 1)]

    def parses_back(self, texts: Sequence[str], programs: Sequence[Program]) -> list[bool]:
        """Whether the parser reads each text as its program."""
        pairs = zip(self.parser.try_parse(texts), programs, strict=True)
        return [parsed is not None and parsed.program == program for parsed, program in pairs]

    def _candidates(self, programs: Sequence[Program], beam: int) -> list[list[str]]:
        if not all(programs):
            raise InputError("no question can be written for an empty program")
        inputs = [tuple(map(token, fillings(to_tree(program)))) for program in programs]
        texts: dict[Words, list[str]] = {}
        for batch in batches_by_length(self.network, inputs, beam):
            actions, spans, _ = decode(self.network, batch, beam)
            for tokens, *beams in zip(batch, actions.tolist(), spans.tolist(), strict=True):
                texts[tokens] = [
                    self.wordings.spell(zip(*steps, strict=True), tokens)
                    for steps in zip(*beams, strict=True)
                ]
        return [texts[tokens] for tokens in inputs]
