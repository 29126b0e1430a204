"""The limits on the time and memory that reading a file may take. docs/reference/polyaxonfile.md lists them."""

MAX_FILE_BYTES = 1024 * 1024
MAX_FILES = 32
MAX_VALUES = 10_000
MAX_DEPTH = 32
MAX_TEMPLATE_WORK = 2_000_000
MAX_TEXT_BYTES = 100_000  # Linux allows one argument or variable 128 KiB, and backends add to a command.
MAX_NAME = 128
MAX_REPLICAS = 10_000
MAX_ROLE_BYTES = 20 * 1024 * 1024  # Every replica is stored with a copy of its settings.
MAX_AXES = 100
MAX_AXIS_SIZE = 10**15
MAX_STEPS = 2_000  # With those of the pipelines within it.
MAX_STEP_VALUES = 100_000
MAX_STEP_BYTES = 50 * 1024 * 1024  # Every step is stored with a copy of its file.
MAX_PIPELINE_WORK = 60_000_000
MAX_NESTING = 8
MAX_ITEMS = 5_000
MAX_PROBLEMS = 100
COMMANDS_SHOWN = 100

FILE_TOO_LARGE = "the file is over 1 MB; keep data and long scripts in files of their own"
TEXT_TOO_LONG = f"this is over {MAX_TEXT_BYTES:,} bytes, too long to give to a process; put it in a file"
