"""The counts in receipts and manifests. Their keys are part of the format, and are spelled here.

A key is a unit and its fate (`images rejected`), or an outcome and its reason (`mended: ...`).
"""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, get_args

from scenemill.schema.errors import InputError

Fate = Literal["read", "kept", "merged", "withheld", "rejected"]
Outcome = Literal["mended", "rejected", "skipped"]
FATES: tuple[Fate, ...] = get_args(Fate)
UNITS = ("images", "image records", "objects", "attributes", "relations", "questions", "programs")
REJECTS = "rejects"


def fate_key(unit: str, fate: Fate) -> str:
    """The key of how many of one of UNITS met this fate."""
    return f"{unit} {fate}"


def reason_key(outcome: Outcome, reason: str) -> str:
    """The key of how many records were mended, rejected or skipped for this reason."""
    return f"{outcome}: {reason}"


def reasons(counts: Mapping[str, int], outcome: Outcome) -> dict[str, int]:
    """The counts of one outcome by reason, commonest first."""
    start = reason_key(outcome, "")
    found = Counter({key[len(start) :]: n for key, n in counts.items() if key.startswith(start)})
    return dict(sorted(found.items(), key=lambda item: (-item[1], item[0])))


def account(used: int, counts: Mapping[str, int]) -> dict[str, int]:
    """Figures that add up to all that a command was given, and then each outcome's reasons."""
    found = {outcome: reasons(counts, outcome) for outcome in get_args(Outcome)}
    totals = {outcome: sum(found[outcome].values()) for outcome in ("rejected", "skipped")}
    listed = {reason_key(o, why): n for o in found for why, n in found[o].items()}
    return {"used": used, **totals, **listed}


def skip_counts(skipped: Mapping[str, int]) -> dict[str, int]:
    """Counts by reason, under their keys."""
    return {reason_key("skipped", why): count for why, count in skipped.items() if count}


def check_rejects(
    source: object, folder: Path, counts: Mapping[str, int], limit: float, setting: str
) -> None:
    """Raises InputError if more than the share `limit` of any unit was rejected."""
    for unit in sorted(UNITS):
        read, rejected = (counts.get(fate_key(unit, fate), 0) for fate in ("read", "rejected"))
        if rejected > limit * read:
            listed = [f"{why} ({n:,})" for why, n in reasons(counts, "rejected").items()]
            raise InputError(
                f"{source}: rejected {rejected:,} of {read:,} {unit}, more than {setting} "
                f"({limit:g}) allows. Commonest reasons: {', '.join(listed[:3])}. "
                f"The records are in {folder / REJECTS}"
            )
