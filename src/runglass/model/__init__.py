"""Runs, steps, events, statuses, the filter language and errors. No I/O."""
