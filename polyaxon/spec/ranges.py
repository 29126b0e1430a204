"""Sets of whole numbers, stored as the first and last of each run of them, in order."""

from collections.abc import Iterator

Ranges = list[tuple[int, int]]


def numbers(ranges: Ranges) -> Iterator[int]:
    return (number for first, last in ranges for number in range(first, last + 1))


def count(ranges: Ranges) -> int:
    return sum(last - first + 1 for first, last in ranges)


def with_number(ranges: Ranges, number: int) -> Ranges:
    merged: Ranges = []
    for first, last in sorted([*ranges, (number, number)]):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(merged[-1][1], last))
        else:
            merged.append((first, last))
    return merged


def words(ranges: Ranges) -> list[str]:
    return [str(first) if first == last else f"{first}-{last}" for first, last in ranges]
