"""Whole screens, which join widgets to the store and to actions."""
