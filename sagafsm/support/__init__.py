"""Small tools that know nothing of sagas."""
