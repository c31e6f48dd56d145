"""What lists show, read from the store a page at a time."""
