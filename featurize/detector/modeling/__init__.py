"""The layers of our Faster R-CNN, and its weights."""
