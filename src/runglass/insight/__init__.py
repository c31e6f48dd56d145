"""What the recorded facts mean."""
