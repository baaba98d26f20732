"""The one path from image files to shards of scenes, for every detector."""
