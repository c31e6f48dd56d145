"""Pure functions from recorded data to text, and back."""
