"""scenemill's own formats: shards, receipts, manifests and scene stores."""
