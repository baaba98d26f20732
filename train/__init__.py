"""Training and evaluation of the detector, the parser and the reasoners."""
