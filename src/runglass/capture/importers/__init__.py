"""Reading runs that were recorded elsewhere: HAR, OTLP, journals and plain logs."""
