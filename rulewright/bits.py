"""Sets of small whole numbers as the bits of one integer, in which position `p` is worth `1 << p`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator


def mask_of(positions: Iterable[int]) -> int:
    """The mask with these bits set."""
    listed = list(positions)
    # Adding up `1 << position` would copy a long integer for each of them.
    octets = bytearray(max(listed, default=0) // 8 + 1)
    for position in listed:
        octets[position >> 3] |= 1 << (position & 7)
    return int.from_bytes(octets, "little")


def lowest(mask: int) -> int:
    """The position of the lowest set bit, or -1 if there is none."""
    return (mask & -mask).bit_length() - 1


def lowest_first(mask: int) -> Iterator[int]:
    """The positions of the set bits, rising."""
    # Clearing bit after bit would copy a long integer for each of them.
    digits = bin(mask)[::-1]
    position = digits.find("1")
    while position >= 0:
        yield position
        position = digits.find("1", position + 1)


def highest_first(mask: int) -> Iterator[int]:
    """The positions of the set bits, falling."""
    while mask:
        highest = mask.bit_length() - 1
        yield highest
        mask ^= 1 << highest
