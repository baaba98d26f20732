"""Operators on batches of boxes: geometry, NMS and RoIAlign."""
