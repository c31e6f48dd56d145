"""The sample API and pipelines behind `runglass demo`."""
