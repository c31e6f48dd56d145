"""An open run: its screen, and a pane for each tab."""
