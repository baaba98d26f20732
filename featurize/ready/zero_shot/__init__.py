"""Boxes from an object detector and from segments, labelled by an image-text model."""
