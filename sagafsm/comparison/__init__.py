"""What an edit does to sagas, in words: all that `sagafsm diff` says, before it is formatted.

Nothing here decides what is unsafe. `sagas` asks the rule of the deploy gates, and marks the
changes that it names.

    model           A change, and the comparison that holds them
    snapshots       A definition with what its code says, in a form that can leave its process
    reading         What a function runs: its own code, and the helpers and constants that it reads
    sagas           Pairs the sagas of two releases, and marks the unsafe changes
    renames         States and transitions that have only got another name
    parts           The changes to states and transitions
    options         The words for each option, and for a change to it
    data            The changes to the data's fields
"""
