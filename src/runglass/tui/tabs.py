"""The top-level tabs. Each is a `TabPage`, imported when it is first shown."""

TABS = {
    "History": "runglass.tui.screens.history:HistoryScreen",
    "Problems": "runglass.tui.screens.problems:ProblemsScreen",
    "Operations": "runglass.tui.screens.operations:OperationsScreen",
    "Notifications": "runglass.tui.screens.notifications:NotificationsScreen",
    "Pipelines": "runglass.tui.screens.pipelines:PipelinesScreen",
    "Dashboard": "runglass.tui.screens.dashboard:DashboardScreen",
}
RUN_SCREEN = "runglass.tui.screens.run.screen"
