"""Arrow text to codes and back, through the kernels. This is most of the time that a frame of simple rules takes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from rulewright.engine import kernels
from rulewright.records.arrays import text_bytes

WORD = 8
LONGEST = 256  # bytes. Longer texts are left to Arrow.
MOST = 2000  # different texts
TRIES = 40


def match(array: pa.Array, labels: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's position among the labels where it is one of them exactly, and the rows where that is not sure."""
    data, offsets = text_bytes(array)
    codes = np.empty(len(array), np.int16)
    words = _words(data if len(data) >= WORD else np.append(data, np.zeros(WORD, np.uint8)))
    # One type of each argument means one compilation.
    offsets = offsets.astype(np.int64, copy=False)
    words.flags.writeable = offsets.flags.writeable = False
    misses = kernels.match(words, offsets, *_tables(labels), codes)
    if array.null_count:  # A null's slot may hold any bytes.
        codes[array.is_null().to_numpy(zero_copy_only=False)] = -1
    return codes, np.flatnonzero(codes < 0) if misses or array.null_count else np.zeros(0, int)


def spell(codes: np.ndarray, labels: Sequence[str]) -> pa.Array | None:
    """The label of each code, with null for -1, or None if some label is too long to be copied in a few steps."""
    texts = [label.encode() for label in (*labels, "")]
    width = -(-max(1, *map(len, texts)) // WORD) * WORD
    if width > 8 * WORD:
        return None
    known = np.frombuffer(b"".join(text.ljust(width, b"\0") for text in texts), np.uint64).reshape(len(texts), -1)
    offsets, data = pa.allocate_buffer(WORD * (len(codes) + 1)), pa.allocate_buffer(width * (len(codes) + 1) + WORD)
    ends = np.frombuffer(offsets, np.int64)
    kernels.spell(codes, np.array([*map(len, texts)], np.uint64), known, ends, _words(np.frombuffer(data, np.uint8)))
    valid = pa.py_buffer(np.packbits(codes >= 0, bitorder="little")) if codes.min(initial=0) < 0 else None
    return pa.Array.from_buffers(pa.large_string(), len(codes), [valid, offsets, data[: ends[-1]]])


def _words(data: np.ndarray) -> np.ndarray:
    """A view in which item i is the eight bytes from byte i on."""
    return np.ndarray(len(data) - WORD + 1, np.uint64, data, strides=(1,))


@lru_cache(256)
def _tables(labels: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The hash table with the fewest collisions in some tries. A label that collides is merely not matched."""
    texts = [label.encode(errors="surrogatepass") for label in labels[:MOST]]
    known = np.zeros((len(texts) + 1, 3 + min(LONGEST, max(map(len, texts), default=0)) // WORD), np.uint64)
    known[:, 0] = np.iinfo(np.uint64).max  # No cell has this length.
    for row, text in zip(known, texts):
        if len(text) <= LONGEST:
            parts = [text[:WORD], text[-WORD:] * (len(text) > WORD)]
            parts += [text[start : start + WORD] for start in range(WORD, len(text) - WORD, WORD)]
            row[: len(parts) + 1] = [len(text), *(int.from_bytes(part, "little") for part in parts)]
    bits = min(16, max(6, 2 * len(texts).bit_length()))
    hashes = (known[:, 1] + known[:, 2] * kernels.MIX + known[:, 0])[:-1]
    factors = np.random.default_rng(0).integers(2**64, size=TRIES, dtype=np.uint64) | np.uint64(1)
    slots = np.outer(factors, hashes) >> np.uint64(64 - bits)
    best = int(np.argmin((np.diff(np.sort(slots)) == 0).sum(axis=1)))
    table = np.full(2**bits + 1, len(texts), np.uint64)
    table[slots[best]], table[-1] = np.arange(len(texts)), factors[best]
    return table, known
