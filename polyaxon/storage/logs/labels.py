"""Puts each replica's name before its lines."""


class Labeller:
    """Joins the pieces of long lines, and ends a line early when another replica has something to say."""

    def __init__(self) -> None:
        self._unfinished: str | None = None

    def render(self, job: str, attempt: int, text: str, *, continues: bool) -> str:
        label = f"[{job}] " if attempt == 1 else f"[{job} attempt {attempt}] "
        start = "" if self._unfinished == label else self.finish() + label
        self._unfinished = label if continues else None
        # A progress bar goes back to the start of the line, where it would overwrite the label.
        redrawn = (text if continues else text.removesuffix("\r")).replace("\r", "\r" + label)
        return start + redrawn + ("" if continues else "\n")

    def finish(self) -> str:
        unfinished, self._unfinished = self._unfinished, None
        return "\n" if unfinished else ""
