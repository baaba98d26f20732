"""Where jobs run. None of this changes a result."""

import argparse
import os
from dataclasses import dataclass, field
from functools import cached_property

from scenemill.schema.errors import InputError

WORTH_WORKERS = 4.0  # seconds of work for one core; less is done sooner than workers can start


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Execution:
    """Up to `workers` local processes, unless `beam_flags` name a number or another runner."""

    workers: int = field(default_factory=_cores)
    beam_flags: tuple[str, ...] = ()
    always_beam: bool = False  # else local work is done without Beam, which takes a second to load

    def __post_init__(self) -> None:
        flags, others = self._flags
        if self.is_local and others:
            raise InputError(f"{others[0].partition('=')[0]}: not a flag of the local runner")
        if flags.direct_num_workers is not None and not flags.direct_num_workers.isdecimal():
            raise InputError("--direct_num_workers: expected a number, or 0 for one on each core")

    @property
    def runner(self) -> str:
        """The runner's short name, which Beam takes in any case and with any prefix: `dask`."""
        return (self._flags[0].runner or "direct").rpartition(".")[2].lower().removesuffix("runner")

    @property
    def is_local(self) -> bool:
        """Every direct runner counts, since Beam's default one would download Prism."""
        return self.runner.endswith(("direct", "fnapi"))

    def local_workers(self, seconds: float, wanted: int | None = None) -> int:
        """How many processes suit this much work for one core, or a job that `wanted` so many."""
        if (asked := self._flags[0].direct_num_workers) is not None:
            return int(asked) or self.workers
        return (wanted or self.workers) if seconds > WORTH_WORKERS else 1

    @cached_property
    def _flags(self) -> tuple[argparse.Namespace, list[str]]:
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        for flag in ("--runner", "--direct_num_workers"):
            parser.add_argument(flag, nargs="?", const="")
        return parser.parse_known_args(self.beam_flags)
