"""Widgets draw what they are given and report what the user did."""
