import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from scenemill.parse.seq2graph.lexicon import Lexicon
from scenemill.parse.seq2graph.parser import Parser
from scenemill.parse.seq2graph.settings import Architecture
from scenemill.parse.seq2graph.words import MAX_WORDS, split_words
from scenemill.schema.program import Operation
from scenemill.train.checkpoint import History
from scenemill.train.reasoner.answering import Answerer
from scenemill.train.reasoner.models import build_model
from scenemill.train.reasoner.saved import save_reasoner
from tests.train.reasoner import toy

ATTRIBUTES = ("name", "", "color", "hposition", "flavor")
LABELS = (*(("attribute", text) for text in ATTRIBUTES), ("concept", "scene"), ("concept", "left"))
WORDS = st.sampled_from(["cat", "geese", "red", "holding", "larger"]) | st.text(max_size=12)
TEXTS = st.lists(WORDS, min_size=1, max_size=12).map(" ".join)
READABLE = TEXTS.filter(lambda text: 0 < len(split_words(text)) <= MAX_WORDS)


def wild_parser(seed):
    """Large random weights, so that it writes every kind of program."""
    torch.manual_seed(seed)
    parser = Parser(Architecture(width=8), Lexicon(("cat", "red"), LABELS, {}, {}))
    for parameter in parser.network.requires_grad_(False).parameters():
        parameter.normal_()
    return parser


@pytest.mark.parametrize("model", ["cco", "fol"])
def test_a_reasoner_runs_whatever_the_parser_makes_of_any_text(tmp_path, model):
    store = toy.write_store(tmp_path / "s", [toy.random_scene(str(n), n, n) for n in (1, 4)])
    torch.manual_seed(0)
    reasoner = build_model(toy.TABLE, toy.small_settings(model=model), store.layout)
    reasoner.start_from_words()
    save_reasoner(tmp_path, reasoner, History())
    answerer, operations = Answerer(tmp_path), set()

    @settings(max_examples=40)
    @given(st.lists(READABLE, min_size=2, max_size=6), st.integers(0, 10**6), st.integers(1, 3))
    def check(texts, seed, beam):
        programs = [parsed.program for parsed in wild_parser(seed).parse(texts, beam)]
        scenes = [store["14"[row % 2]] for row in range(len(programs))]
        for program, trace in zip(programs, answerer.trace(programs, scenes), strict=True):
            assert trace.answer
            assert len(trace.steps) == len(program)
            scores = [score for step in trace.steps for score in step.scores or ()]
            assert not torch.tensor(scores).isnan().any()
            operations.update(step.operation for step in program)

    check()
    assert operations == set(Operation)
