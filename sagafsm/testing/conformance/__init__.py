"""Test suites that a store or a transport of a user's own must pass."""
