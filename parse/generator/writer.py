"""A trained reverse model: programs in, questions out."""

from collections.abc import Sequence
from pathlib import Path

from scenemill.featurize.device import default_device
from scenemill.parse.generator.constraints import WordingRules
from scenemill.parse.generator.tokens import token
from scenemill.parse.generator.wording import Wordings
from scenemill.parse.seq2graph.actions import fillings
from scenemill.parse.seq2graph.decoding import batches_by_length, decode
from scenemill.parse.seq2graph.encoder import Encoder
from scenemill.parse.seq2graph.folder import load_weights, read_plan, save_network
from scenemill.parse.seq2graph.network import Network
from scenemill.parse.seq2graph.parser import Parser
from scenemill.parse.seq2graph.settings import Architecture
from scenemill.parse.seq2graph.words import Words, question_fault, split_words
from scenemill.schema.program import Program, to_tree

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
    def load(cls, folder: Path) -> "QuestionWriter":
        """Reads a parser's folder."""
        parser = Parser.load(folder)
        writer = cls(*read_plan(folder / WRITER, Wordings, "question writer"), parser)
        load_weights(folder / WRITER, writer.network)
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
        readable = [text for text in texts if not question_fault(split_words(text))]
        parsed = dict(zip(readable, self.parser.parse(readable), strict=True))
        pairs = zip(texts, programs, strict=True)
        return [text in parsed and parsed[text].program == program for text, program in pairs]

    def _candidates(self, programs: Sequence[Program], beam: int) -> list[list[str]]:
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
