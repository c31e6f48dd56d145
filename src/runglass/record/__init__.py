"""The one write path: masking, sealing and batching."""
