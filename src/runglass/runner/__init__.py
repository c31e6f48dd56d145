"""The queue's consumer: worker processes, triggers and retry timers."""
