import torch

from scenemill.parse.seq2graph.coverage import Coverage
from scenemill.parse.seq2graph.grammar import span_number


def test_marks_hold_the_offset_from_the_latest_span_and_whether_a_word_was_copied():
    copies = torch.tensor([[True, False, True]])
    spans = torch.tensor([[span_number(4, 2), span_number(0, 1), span_number(1, 1)]])
    marks, _ = Coverage.start(torch.zeros(1, 7, 2)).follow(copies, spans)
    assert (marks[0] // 2 - 3).tolist() == [
        [-3, -3, -2, -1, 0, 0, 1],
        [-3, -3, -2, -1, 0, 0, 1],
        [-1, 0, 1, 2, 3, 3, 3],
    ]
    assert (marks[0, -1] % 2).tolist() == [0, 1, 0, 0, 1, 1, 0]
