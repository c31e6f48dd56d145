"""How the http step builds, authenticates, sends and records its requests."""
