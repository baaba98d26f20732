"""`python -m scenemill`, which is how `torchrun` starts it."""

from scenemill.cli.main import main

main()
