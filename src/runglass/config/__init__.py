"""The home folder, settings and pipeline definitions."""
