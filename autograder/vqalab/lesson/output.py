"""How a cell of this course is stopped."""


class Interrupted(KeyboardInterrupt):
    """Stops a cell, and those queued after it, with one line in place of a traceback."""

    def _render_traceback_(self) -> list[str]:  # IPython's hook
        return [str(self)]
