"""Every saga rule, and no I/O, clock or randomness. `decide.decide` is the way in."""
