"""∇-FOL: questions as first-order formulas over the objects of an image."""
