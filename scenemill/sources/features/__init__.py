"""Region features in the layouts that others publish: reading them, and writing them."""
