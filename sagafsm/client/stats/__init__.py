"""`Client.stats`: how a saga has fared, worked out from its instances' rows and journals.

Runners keep no counts for it. So it costs them nothing, a crash loses nothing, it covers all that
any release has stored, and no reason for a failure is stored outside the encrypted journal.

The store counts the instances. `sampling` chooses the journals to read, which in a small store is
all of them. `attempts` reads those, `figures` adds them up, and `answering` runs the whole.
"""
