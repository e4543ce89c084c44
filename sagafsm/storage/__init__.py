"""The one place where records become a store's text, and are read back.

    rows        Instances, their pages, requests and dead letters
    notes       What a peer remembers beside its instances
    handovers   An instance on its way from one peer's store to another's
    indexes     Which indexes a store has, and whether each can be trusted

All of that text enters and leaves a store through the methods of `stores.protocol`,
`stores.peer_protocol` and `stores.channel`. That is where it is encrypted:

    keyed, keyed_peers   Those protocols, with encryption on the way in and decryption out
    progress             The same for reports of progress
    held_replies         Decrypts a reply that was held for its reference
    encrypting           Which texts of each record that applies to
    keyring              The keys and the cipher
    key_check            Whether this process has the keys that the store needs
    settings             Writes a setting beside the caller's own transaction
"""
