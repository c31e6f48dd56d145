"""The top-level tabs. Each is a `TabPage`, imported when it is first shown."""

TABS = {
    "History": "runglass.tui.screens.history:HistoryScreen",
    "Operations": "runglass.tui.screens.operations:OperationsScreen",
    "Dashboard": "runglass.tui.screens.dashboard:DashboardScreen",
}
