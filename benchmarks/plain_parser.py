"""The parser's baseline: an LSTM seq2seq with attention and word-by-word copying.

It has the parser's width, steps, batch size and optimizer, and sees programs in the same order.
It has no grammar, no spans, no lemmas and no swapped concepts.
"""

import tempfile
from collections.abc import Iterator, Sequence
from itertools import batched, chain
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from scenemill.featurize.device import default_device
from scenemill.parse.seq2graph.encoder import pad
from scenemill.parse.seq2graph.words import Words, split_words, stems
from scenemill.schema.program import SIGNATURES, Node, Operation, to_tree
from scenemill.schema.question import ProgramQuestion
from scenemill.train.loop import Training, fit, shuffled_batches, warmup_then_linear_decay
from scenemill.train.parser.examples.alignment import in_mention_order
from scenemill.train.parser.settings import Size

PAD, UNKNOWN, END = range(3)
MOST_TOKENS = 80


def to_tokens(node: Node) -> Iterator[str]:
    yield f"<node {node.operation}>"
    yield from ["<not>"] * node.negated
    yield from [f"<attribute {node.attribute}>"] * bool(node.attribute)
    for concept in node.concepts:
        yield from ["<concept>", *concept.split()]
    for child in node.inputs:
        yield from to_tokens(child)


def from_tokens(tokens: list[str]) -> Node | None:
    """None unless the tokens are exactly one tree."""

    def take(prefix: str) -> str:
        return rest.pop()[len(prefix) :] if rest and rest[-1].startswith(prefix) else ""

    def node() -> Node:
        operation = Operation(take("<node ")[:-1])
        negated, attribute, concepts = bool(take("<not")), take("<attribute ")[:-1], []
        while take("<concept"):
            words = []
            while rest and not rest[-1].startswith("<"):
                words.append(rest.pop())
            concepts.append(" ".join(words))
        inputs = tuple(node() for _ in SIGNATURES[operation].inputs)
        return Node(operation, attribute, tuple(concepts), negated, inputs)

    rest = tokens[::-1]
    try:
        tree = node()
    except ValueError:
        return None
    return None if rest else tree


class PlainParser(nn.Module):
    """One softmax over the vocabulary and the question's words."""

    def __init__(self, vocabulary: Sequence[str], size: Size) -> None:
        super().__init__()
        width = size.architecture.width
        self.tokens = ["<pad>", "<unknown>", "<end>", *vocabulary]
        self.numbers = {token: number for number, token in enumerate(self.tokens)}
        self.embedding = nn.Embedding(len(self.tokens), width)
        nn.init.normal_(self.embedding.weight, std=0.3)
        self.encoder = nn.LSTM(width, width, batch_first=True, bidirectional=True)
        self.narrow = nn.Linear(2 * width, width)
        self.decoder = nn.LSTM(width, width, batch_first=True)
        self.query, self.pointer = nn.Linear(width, width), nn.Linear(width, width)
        self.blend = nn.Linear(2 * width, width)
        self.head = nn.Linear(width, len(self.tokens))
        self.dropout = nn.Dropout(size.architecture.dropout)
        self.device = default_device()
        self.to(self.device)

    def numbered(self, rows: Sequence[Sequence[str]]) -> Tensor:
        numbers = [[self.numbers.get(token, UNKNOWN) for token in row] for row in rows]
        return torch.as_tensor(pad(numbers, PAD)[0], device=self.device)

    def encode(self, words: Tensor) -> tuple[Tensor, Tensor, tuple[Tensor, Tensor]]:
        """All questions have one length, which spares masks and packing."""
        memory = self.narrow(self.encoder(self.dropout(self.embedding(words)))[0])
        state = memory.amax(1)[None].tanh()
        return memory, memory.mT * memory.shape[2] ** -0.5, (state, state)

    def forward(
        self, last: Tensor, memory: Tensor, keys: Tensor, state: tuple[Tensor, Tensor]
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """Log probabilities, [questions, steps, tokens + words]."""
        hidden, state = self.decoder(self.dropout(self.embedding(last)), state)
        context = (self.query(hidden) @ keys).softmax(2) @ memory
        hidden = self.dropout(hidden + functional.gelu(self.blend(torch.cat([hidden, context], 2))))
        return torch.cat([self.head(hidden), self.pointer(hidden) @ keys], 2).log_softmax(2), state

    def loss(self, words: Tensor, targets: Tensor, word_dropout: float) -> Tensor:
        """A hidden word is hidden from the decoder too, and can only be copied."""
        hidden = torch.rand(words.shape, device=self.device) < word_dropout
        same = targets[..., None] == words[:, None]
        unknown = (same & hidden[:, None]).any(2)
        last = functional.pad(targets.masked_fill(unknown, UNKNOWN)[:, :-1], (1, 0), value=END)
        scores, _ = self(last, *self.encode(words.masked_fill(hidden, UNKNOWN)))
        generated = scores.gather(2, targets[..., None]).masked_fill(unknown[..., None], -1e9)
        copied = scores[..., len(self.tokens) :].masked_fill(~same, -1e9)
        return -(torch.cat([generated, copied], 2).logsumexp(2) * (targets != PAD)).sum(1).mean()

    @torch.no_grad()
    def trees(self, texts: Sequence[str], batch_size: int = 256) -> list[Node | None]:
        """Greedy, in batches."""
        questions = [split_words(text) for text in texts]
        trees: dict[Words, Node | None] = {}
        for rows in by_length(questions).values():
            for batch in batched([questions[row] for row in rows], batch_size):
                trees.update(zip(batch, self._decode(batch), strict=True))
        return [trees[question] for question in questions]

    def _decode(self, questions: Sequence[Words]) -> Iterator[Node | None]:
        words, count = self.numbered(questions), len(self.tokens)
        memory, keys, state = self.encode(words)
        last, chosen = torch.full_like(words[:, :1], END), []
        ended = torch.zeros_like(last, dtype=torch.bool)
        while len(chosen) < MOST_TOKENS and not ended.all():
            scores, state = self(last, memory, keys, state)
            best = scores.argmax(2)
            last = torch.where(best < count, best, words.gather(1, (best - count).clamp(min=0)))
            ended |= best == END
            chosen.append(best.masked_fill(ended, END))
        for question, row in zip(questions, torch.cat(chosen, 1).tolist(), strict=True):
            yield from_tokens(
                [self.tokens[n] if n < count else question[n - count] for n in row if n != END]
            )


def by_length(questions: Sequence[Words]) -> dict[int, list[int]]:
    rows: dict[int, list[int]] = {}
    for row, question in enumerate(questions):
        rows.setdefault(len(question), []).append(row)
    return rows


def train_plain(questions: Sequence[ProgramQuestion], size: Size, seed: int) -> PlainParser:
    sources = [split_words(question.text) for question in questions]
    targets = [
        [*to_tokens(in_mention_order(to_tree(question.program), stems(words))), "<end>"]
        for question, words in zip(questions, sources, strict=True)
    ]
    torch.manual_seed(seed)
    model = PlainParser(sorted(set(chain(*sources, *targets)) - {"<end>"}), size)
    groups = by_length(sources)

    def batches(start: int) -> Iterator[tuple[Tensor, Tensor]]:
        # A drawn question brings others of its length, so that each is drawn as often.
        for (row,) in shuffled_batches(len(sources), 1, seed, start):
            group = groups[len(sources[row])]
            rows = [group[n] for n in torch.randperm(len(group))[: size.batch_size]]
            yield tuple(model.numbered([side[n] for n in rows]) for side in (sources, targets))

    optimizer = torch.optim.AdamW(
        model.parameters(), size.learning_rate, (0.9, 0.98), weight_decay=size.weight_decay
    )
    training = Training(
        title="baseline",
        model=model,
        optimizer=optimizer,
        steps=size.steps,
        batches=batches,
        loss=lambda batch: model.loss(*batch, size.word_dropout),
        schedule=warmup_then_linear_decay(100, size.steps),
        seed=seed,
        clip_norm=1.0,
    )
    with tempfile.TemporaryDirectory() as folder:
        fit(training, Path(folder, "scratch"))
    return model
