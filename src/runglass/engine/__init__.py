"""Executing one pipeline run."""
