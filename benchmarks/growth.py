"""What an addition to a store costs, and how soon a huge folder gives its first shard.

python benchmarks/growth.py runs/demo --json
"""

import io
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path
from typing import Annotated, Any

import typer
from measuring import processor, report
from PIL import Image

import scenemill
from scenemill.cli.output import JsonFlag
from scenemill.sources.image_files import find_images
from scenemill.store.shards import finished_shards

SHARDS = 10
_LINKS = 50_000  # to one file; ext4 allows 65,000


def main(
    run: Annotated[Path, typer.Argument(help="A run with a detector, such as the demo.")],
    stored: int = 20_000,
    many: int = 1_000_000,
    as_json: JsonFlag = False,
) -> None:
    """The stored images are the run's own, under new names. The many are 8 pixels square."""
    with tempfile.TemporaryDirectory() as name:
        result = {"processor": processor(), "addition": _addition(run, Path(name), stored)}
        for count in (1000, many):
            result[f"{count:,} images"] = _start(run, Path(name, str(count)), count)
    report(result, as_json)


def _addition(run: Path, root: Path, stored: int) -> dict[str, Any]:
    recipe = scenemill.open_run(run).recipe
    sources = cycle(find_images(recipe.data.image_sources).values())
    (photos := root / "photos").mkdir()

    def add(names: range, out: str) -> float:
        for number in names:
            (photos / f"{number}.jpg").write_bytes(Path(next(sources).path).read_bytes())
        started = time.perf_counter()
        scenemill.extract(
            photos, root / out, detector=run / "outputs/detector", settings=recipe.scenes
        )
        return round(time.perf_counter() - started, 2)

    add(range(16), "start-up")
    first = add(range(16, stored), "store")
    more = add(range(stored, stored + stored // 100), "store")
    return {"first seconds": first, "1% more": more, "percent": round(100 * more / first, 2)}


def _start(run: Path, root: Path, count: int) -> dict[str, float]:
    """The command, start-up included, until it ends or has written SHARDS shards."""
    (photos := root / "photos").mkdir(parents=True)
    Image.new("RGB", (8, 8), "red").save(tiny := io.BytesIO(), "PNG")
    for number in range(count):
        if number % _LINKS:
            os.link(f"{photos}/{number - number % _LINKS}.png", f"{photos}/{number}.png")
        else:
            (photos / f"{number}.png").write_bytes(tiny.getvalue())
    command = [sys.executable, "-m", "scenemill", "extract", photos, "--run", run]
    started, first, peak = time.perf_counter(), 0.0, 0
    with subprocess.Popen(
        [*command, "--out", root / "store"], stdout=subprocess.DEVNULL
    ) as process:
        while process.poll() is None and len(done := finished_shards(root / "store")) < SHARDS:
            first = first or (time.perf_counter() - started) * bool(done)
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max(peak, int(status.partition("VmHWM:")[2].partition("kB")[0] or 0))
            time.sleep(0.05)
        process.kill()
    return {"seconds to the first shard": round(first, 1), "peak_mb": peak >> 10}


if __name__ == "__main__":
    typer.run(main)
