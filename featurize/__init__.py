"""From labels and pixels to vocabularies and scene vectors."""
