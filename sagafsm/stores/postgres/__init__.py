"""The PostgreSQL store. `schema` needs no driver, so this package imports none by itself."""
