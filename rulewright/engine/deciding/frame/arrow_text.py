"""Arrow text to codes and back, through the kernels. This is most of the time that a frame of simple rules takes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from rulewright.engine.deciding.frame import kernels
from rulewright.records.arrays import text_bytes

WORD = 8
LONGEST = 256  # bytes. Longer texts are left to Arrow.
MOST = 2000  # different texts
TRIES = 40


def match(array: pa.Array, labels: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's position among the labels where it is one of them exactly, and the rows where that is not sure."""
    data, offsets = text_bytes(array)
    codes = np.empty(len(array), np.int16)
    # Cells too near the buffer's end for a whole word to be read are matched in a padded copy.
    safe = min(len(array), int(offsets.searchsorted(len(data) - WORD, "right")))
    offsets = offsets.astype(np.int64, copy=False)
    if safe:
        _match(data, offsets, labels, codes[:safe])
    if safe < len(array):
        padded = np.append(data[offsets[safe] :], np.zeros(WORD, np.uint8))
        _match(padded, offsets[safe:] - offsets[safe], labels, codes[safe:])
    if array.null_count:  # A null's slot may hold any bytes.
        codes[array.is_null().to_numpy(zero_copy_only=False)] = -1
    return codes, np.flatnonzero(codes < 0) if codes.min(initial=0) < 0 else np.zeros(0, int)


def _match(data: np.ndarray, offsets: np.ndarray, labels: tuple[str, ...], codes: np.ndarray) -> None:
    words = _words(data)
    words.flags.writeable = offsets.flags.writeable = False  # One type of each argument means one compilation.
    kernels.match(words, offsets, *_tables(labels), codes)


def spell(codes: np.ndarray, labels: Sequence[str]) -> pa.Array | None:
    """The label of each code, with null for -1, or None if some label is too long to be copied in a few steps."""
    texts = [label.encode() for label in (*labels, "")]
    width = -(-max(1, *map(len, texts)) // WORD) * WORD
    if width > 8 * WORD:
        return None
    known = np.frombuffer(b"".join(text.ljust(width, b"\0") for text in texts), np.uint64).reshape(len(texts), -1)
    offsets, data = pa.allocate_buffer(WORD * (len(codes) + 1)), pa.allocate_buffer(width * (len(codes) + 1) + WORD)
    ends = np.frombuffer(offsets, np.int64)
    kernels.spell(codes, np.array([*map(len, texts)], np.int64), known, ends, _words(np.frombuffer(data, np.uint8)))
    valid = pa.py_buffer(np.packbits(codes >= 0, bitorder="little")) if codes.min(initial=0) < 0 else None
    return pa.Array.from_buffers(pa.large_string(), len(codes), [valid, offsets, data[: ends[-1]]])


def _words(data: np.ndarray) -> np.ndarray:
    """A view in which item i is the eight bytes from byte i on."""
    return np.ndarray(len(data) - WORD + 1, np.uint64, data, strides=(1,))


@lru_cache(256)
def _tables(labels: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The hash table with the fewest collisions in some tries. A label that collides is merely not matched."""
    texts = [label.encode(errors="surrogatepass") for label in labels[:MOST]]
    longest = max((len(text) for text in texts if len(text) <= LONGEST), default=0)
    known = np.zeros((len(texts) + 1, 4), np.uint64)
    known[:, 0] = np.iinfo(np.uint64).max  # No cell has this length.
    middles = np.zeros((max(0, (longest - 1) // WORD - 1), len(texts)), np.uint64)
    for code, text in enumerate(texts):
        if len(text) <= LONGEST:
            known[code, :3] = len(text), _word(text), _word(text[-WORD:])
            middles[:, code] = [_word(text[WORD * (word + 1) :]) for word in range(len(middles))]
    bits = min(16, max(6, 2 * len(texts).bit_length()))
    hashes = (known[:, 1] + known[:, 2] * kernels.MIX + known[:, 0])[:-1]
    factors = np.random.default_rng(0).integers(2**64, size=TRIES, dtype=np.uint64) | np.uint64(1)
    slots = np.outer(factors, hashes) >> np.uint64(64 - bits)
    best = int(np.argmin((np.diff(np.sort(slots)) == 0).sum(axis=1)))
    table = np.full(2**bits + 1, len(texts), np.uint64)
    table[slots[best]], table[-1] = np.arange(len(texts)), factors[best]
    return table, known.ravel(), middles


def _word(text: bytes) -> int:
    return int.from_bytes(text[:WORD], "little")
