"""The edges that a drawing of a pipeline's graph shows."""

from collections.abc import Mapping, Sequence


def direct_needs(needs: Mapping[str, Sequence[str]]) -> dict[str, tuple[str, ...]]:
    """Drops each need that another of the step's needs comes after. Each step must be listed after those it needs."""
    bits = {name: 1 << index for index, name in enumerate(needs)}
    ancestors: dict[str, int] = {}
    direct = {}
    for name, its_needs in needs.items():
        implied = 0
        for need in its_needs:
            implied |= ancestors[need]
        direct[name] = tuple(sorted({need for need in its_needs if not implied & bits[need]}, key=bits.__getitem__))
        ancestors[name] = implied | sum(bits[need] for need in direct[name])
    return direct
