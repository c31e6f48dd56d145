"""A flight recorder and terminal explorer for jobs that talk to other systems."""
