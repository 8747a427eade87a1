"""What can be used of a selector's checkpoint from before its present method."""

from typing import Any


def stored_front(search: dict[str, Any]) -> list[tuple[int, ...]]:
    """Return the columns of each subset on the front in the content of a search's checkpoint.

    The selector's method used to begin with a search that it no longer runs, so it can't resume it.
    """
    snapshot = search["state"]["objects"]
    items = snapshot["new"][dict(snapshot["roots"]["halloffame"])["items"].key][1]
    masks = (dict(snapshot["new"][link.key][2]) for link in items)
    return [
        mask["_indices"] or tuple(i for i in range(mask["_length"]) if mask["_bits"] >> i & 1)
        for mask in masks
    ]
