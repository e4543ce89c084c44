"""The `sagafsm` command. `main` says which module holds each of its commands."""
