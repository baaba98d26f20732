"""The layers that CCO and ∇-FOL share."""
