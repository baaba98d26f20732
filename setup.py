"""Maps the top-level folders into the `scenemill` package; pyproject.toml holds the rest."""

from setuptools import find_packages, setup

# Bare `parse` and `train` would collide with other packages.
FOLDERS = ["configs", "featurize", "parse", "pipelines", "train"]

nested = [f"scenemill.{name}" for name in find_packages(include=[f"{f}*" for f in FOLDERS])]
setup(
    packages=sorted({*find_packages(include=["scenemill*"]), *nested}),
    package_dir={"scenemill": "scenemill"} | {f"scenemill.{name}": name for name in FOLDERS},
    package_data={"": ["*.toml", "py.typed", "templates/*"]},
)
