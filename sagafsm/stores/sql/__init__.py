"""What the SQLite and PostgreSQL stores share, which is nearly all of their SQL."""
