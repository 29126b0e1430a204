from dataclasses import dataclass, field


@dataclass
class BackupSummary:
    """What a backup or a restore has done. `--json` prints it as it is."""

    experiments: int = 0
    files: int = 0
    bytes: int = 0
    """Of those files."""
    unfinished: list[int] = field(default_factory=list)
    """The experiments that had not ended at the backup, and are stopped in a restored store."""
    set_aside: str | None = None
    warnings: list[str] = field(default_factory=list)
