"""Lays out the `flow` view. Graphviz only paints it, because left to itself it tangles branches.

The layout is a *ladder*. The steps of the happy path run down one column. Their compensations run
up a second column, the *lane*. A failing step leaves by a *rung*, an arrow across to the lane:

    reserve ---fails---> compensated
       |                      ^
    charge ----fails---->  release
       |   `-in doubt-.       ^
     ship -----fails---->  refund

`grid` gives each box a row and a column, `geometry` turns those into points, `wiring` finds the
lines and `labels` the places for their text. Lengths are in points, and y grows down the page.
"""
