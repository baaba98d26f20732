"""The training and evaluation of the detector."""
