"""Holds a batch of programs to the grammar, the types and MAX_STEPS while they are written."""

from collections.abc import Sequence

import torch
from torch import Tensor

from scenemill.parse.seq2graph.grammar import (
    ANSWER_SLOT,
    COPY,
    END,
    END_SLOT,
    FIRST_LABEL,
    OPENED,
    SHAPES,
    SHARE,
    SLOTS,
    Shape,
    Slot,
    SlotKind,
)
from scenemill.parse.seq2graph.lexicon import Label
from scenemill.parse.seq2graph.network import Grammar
from scenemill.schema.program import CONNECTIVES, MAX_STEPS, SIGNATURES

# The smallest fillings are `select` and `exist(select)`.
_FEWEST_STEPS: dict[SlotKind, int] = {"objects": 1, "truth": 2, "answer": 2}
_MOST_OPENED = max(map(len, OPENED))


class Rules(Grammar):
    """The grammar of programs, as tables over slots and actions."""

    reserved: Tensor  # [slots]: the fewest steps that fill it
    side: Tensor  # [slots]: 1 or 2 under an intersect or a union, else 0
    needed: Tensor  # [actions]: the fewest steps of a node that starts so
    checks_one: Tensor  # [actions]: gives a truth about one set of objects
    pushed: Tensor  # [actions, most opened]: its slots, last first, then END_SLOT

    def __init__(self, labels: Sequence[Label]) -> None:
        super().__init__()
        others = FIRST_LABEL - len(SHAPES) + len(labels)
        pushed = [[*reversed(opened)] for opened in OPENED] + [[]] * others
        tables = {
            "fits": [_fitting(slot, labels) for slot in SLOTS],
            "reserved": [_FEWEST_STEPS.get(slot.kind, 0) for slot in SLOTS],
            "side": [_side(slot) for slot in SLOTS],
            "needed": [*map(_fewest_steps, SHAPES)] + [0] * others,
            "checks_one": [*map(_checks_one, SHAPES)] + [False] * others,
            "pushed": [row + [END_SLOT] * (_MOST_OPENED - len(row)) for row in pushed],
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table), persistent=False)

    def start(self, count: int) -> "Drafts":
        """Empty programs."""
        return Drafts(self, count)


class Drafts:
    """Unfinished programs, each a stack of open slots. Every allowed action can be completed."""

    def __init__(self, rules: Rules, count: int) -> None:
        self._rules = rules
        zeros = rules.needed.new_zeros(count)
        self._stack = zeros.new_full((count, MAX_STEPS + 2 * _MOST_OPENED), END_SLOT)
        self._stack[:, 1] = ANSWER_SLOT
        self._top = zeros + 1
        self._nodes = zeros
        self._spare = zeros + MAX_STEPS - _FEWEST_STEPS["answer"]
        self._first_side_at = zeros  # `_nodes` at a first side whose objects can be shared, or 0
        self._shareable = zeros  # the steps of the objects that SHARE would take now, or 0
        self.slots = zeros + ANSWER_SLOT

    def allowed(self) -> Tensor:
        """[programs, actions]"""
        room = self._spare + self._rules.reserved[self.slots]
        allowed = self._rules.fits[self.slots] & (self._rules.needed <= room[:, None])
        # Shared steps count twice towards MAX_STEPS, as they do in the tree.
        allowed[:, SHARE] &= (self._shareable > 0) & (self._shareable <= room)
        return allowed

    def take(self, actions: Tensor) -> None:
        """Fills each program's first open slot."""
        rules = self._rules
        needed = torch.where(actions == SHARE, self._shareable, rules.needed[actions])
        self._spare = self._spare + rules.reserved[self.slots] - needed
        self._follow_sharing(actions)
        pushed = rules.pushed[actions]
        places = self._top[:, None] + torch.arange(_MOST_OPENED, device=actions.device)
        self._stack.scatter_(1, places, pushed)
        self._top = (self._top - 1 + (pushed != END_SLOT).sum(1)).clamp(min=0)
        self.slots = self._stack.gather(1, self._top[:, None]).squeeze(1)

    def keep(self, rows: Tensor) -> None:
        """Goes on with these programs, which may repeat."""
        for name, value in vars(self).items():
            if isinstance(value, Tensor):
                setattr(self, name, value[rows])

    def _follow_sharing(self, actions: Tensor) -> None:
        side, checks_one = self._rules.side[self.slots], self._rules.checks_one[actions]
        is_node = actions < len(SHAPES)
        may_share = (side == 2) & checks_one & (self._first_side_at > 0)
        shareable = (self._nodes - self._first_side_at) * may_share
        self._shareable = torch.where(is_node, shareable, self._shareable)
        self._nodes = self._nodes + is_node
        first_side_at = self._nodes * ((side == 1) & checks_one)
        self._first_side_at = torch.where(side > 0, first_side_at, self._first_side_at)


def _fitting(slot: Slot, labels: Sequence[Label]) -> list[bool]:
    outputs = ("truth", "word") if slot.kind == "answer" else (slot.kind,)
    row = [SIGNATURES[shape.operation].output in outputs for shape in SHAPES]
    row += [False] * (FIRST_LABEL - len(SHAPES))
    row[SHARE] = slot.kind == "objects" and slot.owner is not None and _checks_one(slot.owner)
    row[COPY] = slot.kind == "concept"
    row[END] = slot.kind == "end"
    optional = slot.owner is not None and SIGNATURES[slot.owner.operation].attribute == "optional"
    return row + [kind == slot.kind and (optional or text != "") for kind, text in labels]


def _side(slot: Slot) -> int:
    return slot.place + 1 if slot.owner and slot.owner.operation in CONNECTIVES else 0


def _fewest_steps(shape: Shape) -> int:
    return 1 + sum(_FEWEST_STEPS.get(kind, 0) for kind in shape.opens)


def _checks_one(shape: Shape) -> bool:
    signature = SIGNATURES[shape.operation]
    return signature.output == "truth" and signature.inputs == ("objects",)
