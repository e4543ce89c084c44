"""The real core in virtual time, for `simulate`, `explore` and the diagrams."""
