"""The top-level tabs. Each is a `TabPage`, imported when it is first shown."""

TABS = {
    "History": "runglass.tui.screens.history:HistoryScreen",
}
