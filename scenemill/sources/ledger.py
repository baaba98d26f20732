"""The account of what was read: every record is kept, merged into another, or rejected."""

from collections import Counter
from dataclasses import dataclass, field

from scenemill.schema.counts import fate_key, reason_key
from scenemill.schema.errors import Reject

EXAMPLES = 3


@dataclass
class Ledger:
    """`counts` has keys such as "objects read", "objects kept" and "mended: box past the edge"."""

    counts: Counter[str] = field(default_factory=Counter)
    rejects: list[Reject] = field(default_factory=list)
    examples: list[Reject] = field(default_factory=list)  # the first few of each mended defect

    def reject(self, unit: str, reject: Reject) -> None:
        """Sets one of the `unit` (questions, objects, ...) aside."""
        self.counts[fate_key(unit, "rejected")] += 1
        self.rejects.append(reject)

    def mended(self, source: str, record: str, defect: str, detail: str = "") -> None:
        """Notes a defect in a record that was kept."""
        key = reason_key("mended", defect)
        self.counts[key] += 1
        if self.counts[key] <= EXAMPLES:
            self.examples.append(Reject(source, record, defect, detail))
