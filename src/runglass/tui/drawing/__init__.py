"""Records as lines of spans. Pure functions, with no widget or store."""
