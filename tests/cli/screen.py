"""A command in a terminal, and what that terminal shows. It knows only the sequences that the live graph sends."""

import codecs
import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
from contextlib import contextmanager

from tests.rig.waiting import wait_until

TOKEN = re.compile(r"\x1b\[([0-9;?]*)([A-Za-z])|[^\x1b]")


class Screen:
    def __init__(self, device, height, width):
        self.device, self.height, self.width = device, height, width
        self.received, self._decode = "", codecs.getincrementaldecoder("utf-8")().decode

    def until(self, text):
        """Returns the visible lines once they have the text."""
        return wait_until(lambda: text in "\n".join(shown := self.lines()[-self.height :]) and shown, text, 60)

    def lines(self):
        """Returns all lines, with those that have scrolled away."""
        try:
            while select.select([self.device], [], [], 0.05)[0] and (block := os.read(self.device, 65536)):
                self.received += self._decode(block)
        except OSError:  # how Linux says that the other end is closed
            pass
        lines, row, column, top = [""], 0, 0, 0
        for token in TOKEN.finditer(self.received):
            if token[2] == "A":
                row = max(row - int(token[1]), top)
            elif token[2] == "J":
                lines[row:] = [lines[row][:column]]
            elif token[0] == "\r":
                column = 0
            elif not token[2]:
                if token[0] == "\n" or column == self.width:
                    row, column = row + 1, 0
                    lines += [""] * (row == len(lines))
                    top = max(top, row - self.height + 1)
                if token[0] != "\n":
                    lines[row] = lines[row][:column] + token[0] + lines[row][column + 1 :]
                    column += 1
        return [line.rstrip() for line in lines]


@contextmanager
def in_a_terminal(platform, *args, height=24, width=80):
    device, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", height, width, 0, 0))
    env = os.environ | platform.env | {"TERM": "xterm-256color", "PYTHONUTF8": "1"}
    command = [*platform.command, *map(str, args)]
    with subprocess.Popen(command, env=env, stdin=terminal, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        try:
            yield process, Screen(device, height, width)
        finally:
            process.kill()
            os.close(device)
