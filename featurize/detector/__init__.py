"""The Faster R-CNN with its attribute head, and the extraction of scene vectors with it."""
