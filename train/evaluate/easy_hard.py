"""Easy and hard sets: the questions that a base model answers rightly, and wrongly."""

from msgspec import Struct

from scenemill.train.evaluate.bootstrap import Interval, interval
from scenemill.train.evaluate.marks import Marks, percent


class Sets(Struct):
    """The sizes of the two sets, the accuracy on the hard one and the error on the easy one."""

    easy: int
    hard: int
    acc_h: float | None
    err_e: float | None


class EasyHard(Struct):
    """`sets` has all, the binary and the open questions; the rest is over all."""

    sets: dict[str, Sets]
    consistency: dict[str, float | None]  # on the easy and on the hard set
    intervals: dict[str, Interval | None]  # of acc_h and err_e


def easy_and_hard(marks: Marks, base: Marks) -> EasyHard:
    """What a model makes up for, and what it spoils. Both were marked by the same key."""
    easy, hard, right = base.right, ~base.right, marks.right
    return EasyHard(
        sets={
            kind: Sets(
                int((easy & mask).sum()),
                int((hard & mask).sum()),
                percent(right[hard & mask]),
                percent(~right[easy & mask]),
            )
            for kind, mask in marks.kinds.items()
        },
        consistency={"easy": marks.consistency(easy), "hard": marks.consistency(hard)},
        intervals={
            "acc_h": interval(right[hard], marks.images[hard]),
            "err_e": interval(~right[easy], marks.images[easy]),
        },
    )
