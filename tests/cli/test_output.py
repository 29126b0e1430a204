"""Tables and progress, in a pipe and in a real terminal."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import sys
import termios
import tty

import pytest

NAMES = ["plain", "学習率テスト", "🎉🚀"]
TABLE = "from polyaxon.cli.output import print_table; print_table({!r}, {!r})"
TRANSFER = """
from polyaxon.cli.output import progress_bar
with progress_bar("Uploading") as report:
    report({0} // 2, {0})
    report({0}, {0})
"""
STYLE = re.compile(r"\x1b\[[0-9;]*m")
ENV = {"TERM": "xterm-256color", "PYTHONUTF8": "1"}


def in_a_pipe(code):
    env = ENV | {"COLUMNS": "40", "FORCE_COLOR": "1"}
    return subprocess.check_output([sys.executable, "-c", code], env=env, stderr=subprocess.STDOUT).decode()


def in_a_terminal(code, columns=80):
    screen, terminal = pty.openpty()
    tty.setraw(terminal)
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    command, shown = [sys.executable, "-c", code], b""
    with subprocess.Popen(command, env=ENV, stdin=terminal, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        try:
            while block := os.read(screen, 4096):
                shown += block
        except OSError:  # how Linux says that the other end is closed
            pass
        os.close(screen)
    assert process.returncode == 0, shown
    return shown.decode()


def lines(output):
    return [line.rstrip() for line in STYLE.sub("", output).splitlines()]


@pytest.mark.parametrize("run", [in_a_pipe, in_a_terminal])
def test_wide_characters_align(run):
    assert lines(run(TABLE.format(("NAME", "STATUS"), [(name, "failed") for name in NAMES]))) == [
        "NAME          STATUS",
        "plain         failed",
        "学習率テスト  failed",
        "🎉🚀          failed",
    ]


@pytest.mark.parametrize("run", [in_a_pipe, in_a_terminal])
def test_markup_and_escape_sequences_stay_text(run):
    output = run(TABLE.format(["params.[red]"], [["[bold]a[/] :smile: [/x]"], ["b\x1b[2J\x9bc\nd"]]))

    assert lines(output) == ["params.[red]", "[bold]a[/] :smile: [/x]", "b [2J c d"]


def test_a_pipe_gets_each_row_whole_on_one_plain_line():
    message = "word " * 40 + "end"
    assert in_a_pipe(TABLE.format(("ID", "MESSAGE"), [(7, message)])) == f"ID  MESSAGE\n7   {message}\n"


def test_a_terminal_gets_a_bold_header_and_long_cells_wrapped_in_their_column():
    output = in_a_terminal(TABLE.format(("ID", "MESSAGE"), [(7, "it ran out of memory"), (8, "学" * 10)]), columns=18)

    assert output.startswith("\x1b[1mID")
    assert lines(output) == ["ID  MESSAGE", "7   it ran out of", "    memory", "8   " + "学" * 7, "    " + "学" * 3]


def test_a_name_stays_whole_while_a_sentence_beside_it_wraps():
    output = in_a_terminal(TABLE.format(("NAME", "MESSAGE"), [("resnet-50-baseline", "it ran out of memory")]), 31)
    assert lines(output)[1:] == ["resnet-50-baseline  it ran out", "                    of memory"]


def test_a_terminal_too_narrow_for_the_columns_gets_plain_lines_and_loses_none():
    code = TABLE.format([f"metric.{number}" for number in range(12)], [[1.234e-05] * 12])
    assert in_a_terminal(code, columns=40) == in_a_pipe(code)


def test_a_large_transfer_is_a_bar_in_a_terminal_and_lines_in_a_pipe():
    code = TRANSFER.format(30 * 10**6)

    output = in_a_terminal(code)

    assert re.search("Uploading ━+ 30.0/30.0 MB", STYLE.sub("", output))
    assert output.endswith("\x1b[?25h")  # the cursor is shown again
    assert in_a_pipe(code) == "Uploading: 15 MB of 30 MB (50%)\nUploading: 30 MB of 30 MB (100%)\n"


@pytest.mark.parametrize("run", [in_a_pipe, in_a_terminal])
def test_a_small_transfer_shows_nothing(run):
    assert run(TRANSFER.format(1000)) == ""
