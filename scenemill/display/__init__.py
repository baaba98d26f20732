"""Pictures and tables for pages and notebooks."""
