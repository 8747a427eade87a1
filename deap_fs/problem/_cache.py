"""A bounded memory of what each mask scored."""

from hashlib import blake2b
from itertools import islice

# About 150 MB when full.
CAPACITY = 1_000_000


def digest(key: bytes) -> bytes:
    """Shorten a mask's key to 16 bytes, so that an entry's size doesn't follow the columns."""
    return blake2b(key, digest_size=16).digest()


def make_room(entries: dict) -> None:
    """Forget the oldest quarter of a dictionary that has outgrown the capacity."""
    if len(entries) > CAPACITY:
        for key in list(islice(entries, len(entries) - 3 * CAPACITY // 4)):
            del entries[key]
