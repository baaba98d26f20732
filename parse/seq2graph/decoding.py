"""Greedy decoding of a batch, held to the grammar."""

from typing import NamedTuple

import torch
from torch import Tensor

from scenemill.parse.seq2graph.constraints import Drafts
from scenemill.parse.seq2graph.encoder import Encoded
from scenemill.parse.seq2graph.grammar import COPY, END, END_SLOT
from scenemill.parse.seq2graph.network import Network


class Decoded(NamedTuple):
    """Actions and spans are [questions, steps]; END follows a program's last action."""

    actions: Tensor
    spans: Tensor
    log_probabilities: Tensor  # [questions]


def decode(network: Network, encoded: Encoded) -> Decoded:
    """Takes the likeliest allowed action at each step, for all questions at once."""
    drafts = Drafts(network.rules, len(encoded.words))
    action = torch.full_like(drafts.slots[:, None], END)
    span, total, state = torch.zeros_like(action), encoded.words.new_zeros(action.shape), None
    actions, spans = [], []
    while (drafts.slots != END_SLOT).any():
        action_scores, span_scores, state = network(
            encoded, drafts.slots[:, None], action, span, drafts.allowed()[:, None], state
        )
        action_score, action = action_scores.max(2)
        span_score, span = span_scores.max(2)
        total += action_score + span_score * (action == COPY)
        drafts.take(action[:, 0])
        actions.append(action)
        spans.append(span)
    return Decoded(torch.cat(actions, 1), torch.cat(spans, 1), total[:, 0])
