"""`StoreLoop.take_lease` registers the definitions. This goes once `Runner` stops calling it."""


def register(store: object, definitions: object) -> None:
    pass
