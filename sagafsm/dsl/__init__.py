"""The language in which a saga is declared, and its translation into a `Definition`.

`saga` records a class body, `declarations` has the functions that the body calls, and `builder`
turns the record into a definition. `chart` goes on from there to a python-statemachine chart.
"""
