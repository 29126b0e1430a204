"""Writes TensorBoard's event files with the standard library alone, so that a job in any image can use it too."""

import os
import socket
import struct
import time
from pathlib import Path


def record(data):
    length = struct.pack("<Q", len(data))
    return length + _masked_crc(length) + data + _masked_crc(data)


def field(number, content):
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def event(step, value, at=None):
    """Takes a Summary.Value."""
    return record(_stamp(at) + b"\x10" + _varint(step % 2**64) + field(5, field(1, value)))


def scalar(tag, value, step, at=None):
    return event(step, field(1, tag.encode()) + b"\x15" + struct.pack("<f", value), at)


class Writer:
    def __init__(self, folder, name=None, at=None):
        name = name or f"events.out.tfevents.{int(at or time.time())}.{socket.gethostname()}.{os.getpid()}.0"
        self.path = Path(folder, name)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.write(record(_stamp(at) + field(3, b"brain.Event:2")))

    def write(self, content):
        with self.path.open("ab") as file:
            file.write(content)

    def add(self, tag, *values, start=0):
        for step, value in enumerate(values, start):
            self.write(scalar(tag, value, step))
        return self


def _stamp(at):
    return b"\x09" + struct.pack("<d", at or time.time())


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)
