"""Beam search over a batch, held to a grammar. A beam of one is greedy."""

from collections.abc import Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from scenemill.parse.seq2graph.encoder import Encoded
from scenemill.parse.seq2graph.grammar import COPY, END, END_SLOT
from scenemill.parse.seq2graph.network import Network
from scenemill.parse.seq2graph.words import Words

_CPU_ROWS, _CUDA_ROWS = 256, 8192


class Decoded(NamedTuple):
    """Actions and spans are [questions, beam, steps]; END follows an output's last action."""

    actions: Tensor
    spans: Tensor
    log_probabilities: Tensor  # [questions, beam], falling; -inf where outputs ran out


def batches_by_length(
    network: Network, inputs: Sequence[Words], beam: int
) -> Iterator[Sequence[Words]]:
    """The distinct inputs, in batches that need little padding."""
    rows = _CUDA_ROWS if network.action_head.weight.is_cuda else _CPU_ROWS
    return batched(sorted(dict.fromkeys(inputs), key=len), max(1, rows // beam))


@torch.no_grad()
def decode(network: Network, inputs: Sequence[Words], beam: int) -> Decoded:
    """Keeps the `beam` likeliest outputs of each input at every step."""
    count = len(inputs)
    encoded = Encoded(*(part.repeat_interleave(beam, 0) for part in network.encoder.read(inputs)))
    drafts = network.rules.start(count * beam)
    firsts = torch.arange(count, device=drafts.slots.device)[:, None] * beam
    totals = functional.pad(encoded.words.new_zeros(count, 1), (0, beam - 1), value=-torch.inf)
    action = torch.full_like(drafts.slots[:, None], END)
    span, state, taken = torch.zeros_like(action), None, action.new_zeros(len(action), 0, 2)
    while (drafts.slots != END_SLOT).any():
        action_scores, span_scores, state = network(
            encoded, drafts.slots[:, None], action, span, drafts.allowed()[:, None], state
        )
        totals, parents, action, span = _best(totals, action_scores[:, 0], span_scores[:, 0])
        if beam > 1:
            rows = (firsts + parents).flatten()
            drafts.keep(rows)
            state, taken = state.of(rows), taken[rows]
        drafts.take(action[:, 0])
        taken = torch.cat([taken, torch.stack([action, span], 2)], 1)
    actions, spans = taken.unflatten(0, (count, beam)).unbind(3)
    return Decoded(actions, spans, totals)


def _best(totals: Tensor, actions: Tensor, spans: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The new totals and their parents, [questions, beam], and each one's action and span."""
    count, beam = totals.shape
    # Each span competes as an action of its own.
    moves = torch.cat([actions, actions[:, COPY, None] + spans], 1)
    moves[:, COPY] = -torch.inf
    totals, chosen = (totals.view(-1, 1) + moves).view(count, -1).topk(beam)
    # A place with no allowed move left follows the best one, so that it ends too.
    chosen = torch.where(totals.isinf(), chosen[:, :1], chosen)
    move = (chosen % moves.shape[1]).view(-1, 1)
    span = move - actions.shape[1]
    return totals, chosen // moves.shape[1], move.masked_fill(span >= 0, COPY), span.clamp(min=0)
