"""Start, steer and read sagas through their store, without running any."""
