"""The table of concepts, and programs as integers."""
