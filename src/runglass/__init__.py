"""A flight recorder and terminal explorer for jobs that talk to other systems.

    with runglass.run("order-sync") as run, run.step("fetch"):
        run.payload(requests.get(url).json())

Nothing is loaded until one of these names is used.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from runglass.capture.api import Run, Step, current_run, job, run
    from runglass.capture.api_runs import Stopped
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'runglass' has no attribute {name!r}")
        from runglass.capture import api

        return getattr(api, name)


__all__ = ["Run", "Step", "Stopped", "current_run", "job", "run"]
