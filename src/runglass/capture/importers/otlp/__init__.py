"""OpenTelemetry: a trace is a run, spans are steps, and HTTP client spans are transactions."""

from runglass.capture.importers.otlp.file import read

__all__ = ["read"]
