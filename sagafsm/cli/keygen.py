"""`sagafsm keygen`: a new encryption key."""

import click

from sagafsm.storage.keyring import new_key


@click.command("keygen")
def keygen_command() -> None:
    """Print a new key for SAGAFSM_ENCRYPTION_KEYS.

    Keep it with your other secrets: what it has encrypted cannot be read without it.
    """
    click.echo(new_key())
