"""How a served participant shares its places among its handlers."""


def may_take_place(held: int, free: int, size: int) -> bool:
    """Whether a handler that holds so many of a server's places may take another.

    The last eighth is for handlers that hold fewer than are free, so that one which hangs does
    not stop the others. Fewer than four places are too few to keep any back.
    """
    kept_back = max(size // 8, 1) if size >= 4 else 0
    return free > kept_back or held < free
