"""The real core in virtual time, with no store and no transport.

`simulate`, `explore` and the diagrams all run sagas here. They differ only in how they choose what
happens next, so each of them is a subclass of `Driver`.

    engine    Holds the instances, gives events to the core, and keeps the attempts that it sends
    clock     Virtual time, and what falls due in it
    faults    Everything that can go wrong with an attempt, by name
    driver    The loop that runs an engine until nothing more can happen
    calling   Calls real handlers from blocking code
    samples   Made-up results, for participants that are stubs
"""
