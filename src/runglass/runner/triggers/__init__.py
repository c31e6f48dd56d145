"""What starts runs under `serve`. Each keeps its place in the store, and moves it in the same
transaction as the run that it queues, so that any number of runners fire once."""
