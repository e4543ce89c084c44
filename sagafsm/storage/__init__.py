"""The one place where records become a store's text, and are read back.

    rows        Instances, their pages, requests and dead letters
    notes       What a peer remembers beside its instances
    handovers   An instance on its way from one peer's store to another's

All of that text enters and leaves a store through the methods of `stores.protocol`,
`stores.peer_protocol` and `stores.channel`.
"""
