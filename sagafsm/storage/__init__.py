"""The one place where the core's records become a store's text, and are read back."""
