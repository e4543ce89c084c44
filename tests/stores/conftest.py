from tests.stores.troubles import short_waits, tables  # noqa: F401
