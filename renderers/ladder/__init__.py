"""Lays out the `flow` view. Graphviz only paints it: left to itself, it tangles the branches.

`grid` gives each box a row and a column, `geometry` turns those into points, `wiring` finds the
lines and `labels` the places for their text. Lengths are in points, and y grows down the page.
"""
