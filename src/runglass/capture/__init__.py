"""Recording jobs that are not pipelines: commands, Python code and imported files."""
