import random
from itertools import product

import pytest
import torch
from torch.nn.functional import pad

from scenemill.parse.generator.constraints import WordingRules
from scenemill.parse.seq2graph.constraints import Rules
from scenemill.parse.seq2graph.decoding import decode
from scenemill.parse.seq2graph.encoder import Encoder
from scenemill.parse.seq2graph.grammar import COPY, END
from scenemill.parse.seq2graph.network import Network
from scenemill.parse.seq2graph.settings import Architecture


def random_network(rules):
    torch.manual_seed(0)
    architecture = Architecture(width=16)
    network = Network(architecture, Encoder(architecture, "abcdefgh", None), rules).eval()
    for parameter in network.requires_grad_(False).parameters():
        parameter.normal_(std=0.5)
    return network


def single_pass(network, inputs, actions, spans):
    """The log probability of each output, computed as in training."""
    drafts, slots, allowed = network.rules.start(len(inputs)), [], []
    for action in actions.T:
        slots.append(drafts.slots)
        allowed.append(drafts.allowed())
        drafts.take(action)
    last = pad(actions[:, :-1], (1, 0), value=END), pad(spans[:, :-1], (1, 0))
    action_scores, span_scores, _ = network(
        network.encoder.read(inputs), torch.stack(slots, 1), *last, torch.stack(allowed, 1)
    )
    action = action_scores.gather(2, actions[..., None])[..., 0]
    span = span_scores.gather(2, spans[..., None])[..., 0]
    return (action + torch.where(actions == COPY, span, 0)).sum(1)


@pytest.mark.parametrize("beam", [1, 4])
def test_step_by_step_gives_the_scores_of_the_single_pass_in_training(beam):
    network, chance = random_network(Rules([("attribute", "name")])), random.Random(0)
    inputs = [tuple(chance.choices("abcdefgh", k=chance.randint(1, 9))) for _ in range(40)]
    actions, spans, totals = decode(network, inputs, beam)
    assert (actions == COPY).sum(2).max() > 2
    for place in range(beam):
        plain = single_pass(network, inputs, actions[:, place], spans[:, place])
        torch.testing.assert_close(plain, totals[:, place], rtol=1e-4, atol=1e-4)


def test_a_beam_with_room_for_every_output_ranks_them_all(monkeypatch):
    monkeypatch.setattr("scenemill.parse.generator.constraints.MAX_ACTIONS", 3)
    network = random_network(WordingRules(words=2))
    possible = network.rules.fits.any(0).nonzero()[:, 0].tolist()
    outputs = torch.tensor(list(product(possible, repeat=3)))
    plain = single_pass(network, [("a",)] * len(outputs), outputs, torch.zeros_like(outputs))
    scores, order = plain.sort(descending=True)
    count = int(scores.isfinite().sum())
    assert (count, scores.exp().sum().item()) == (28, pytest.approx(1))

    actions, _, totals = decode(network, [("a",)], beam=32)
    assert torch.equal(actions[0, :count], outputs[order[:count]])
    torch.testing.assert_close(totals[0], scores[:32], rtol=1e-4, atol=1e-4)
