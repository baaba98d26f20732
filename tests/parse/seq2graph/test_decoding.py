import torch
from torch.nn.functional import pad

from scenemill.parse.seq2graph.constraints import Drafts
from scenemill.parse.seq2graph.decoding import decode
from scenemill.parse.seq2graph.grammar import COPY, END
from scenemill.parse.seq2graph.lexicon import Lexicon
from scenemill.parse.seq2graph.network import Network
from scenemill.parse.seq2graph.settings import Architecture


@torch.no_grad()
def test_step_by_step_gives_the_scores_of_the_single_pass_in_training():
    torch.manual_seed(0)
    lexicon = Lexicon(tuple("abcdefgh"), (("attribute", "name"),), {}, {})
    network = Network(Architecture(width=16), lexicon).eval()
    for parameter in network.parameters():
        parameter.normal_(std=0.5)
    encoded = network.encoder(torch.randint(9, (40, 9, 3)), torch.randint(1, 10, (40,)))
    actions, spans, log_probabilities = decode(network, encoded)
    assert (actions == COPY).sum(1).max() > 2

    drafts, slots, allowed = Drafts(network.rules, 40), [], []
    for action in actions.T:
        slots.append(drafts.slots)
        allowed.append(drafts.allowed())
        drafts.take(action)
    last = pad(actions[:, :-1], (1, 0), value=END), pad(spans[:, :-1], (1, 0))
    action_scores, span_scores, _ = network(
        encoded, torch.stack(slots, 1), *last, torch.stack(allowed, 1)
    )
    total = (action_scores.amax(2) + span_scores.amax(2) * (actions == COPY)).sum(1)
    assert torch.equal(action_scores.argmax(2), actions)
    torch.testing.assert_close(total, log_probabilities, rtol=1e-4, atol=1e-4)
