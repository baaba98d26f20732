"""The presets that `scenemill init` and `scenemill sweep` apply to a recipe."""

from pathlib import Path

PRESETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
