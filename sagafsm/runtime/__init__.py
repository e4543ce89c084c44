"""Runs sagas durably: it gives events to the core, commits what changed, and only then sends.

One step takes this way:

1. `active.ActiveInstances` gives an event to the core, which changes the instance in memory.
2. `committer.Committer` writes all the instances that have changed in one transaction.
3. `dispatcher.Dispatcher` sends the commands of that commit, in the order that `queues.Queues`
   decides. Each outcome is the next event. A reply that comes later enters through `inbox`.

An instance with no call in flight leaves memory, and its row says when it is due.
`poller.Poller` brings it back then, when a request for it is stored, or when its turn in a line
has come. `lease.Lease` tells other runners that this one is alive. `loop.StoreLoop` runs the
committer, the lease and the poller in turn, so that they never use the store at the same time.

`runner.Runner` puts these together. It opens and closes them, and the app's `resources`, in the
one task of a `lifetime.Lifetime`. All that a peer does differently is in a `policy.Policy`.
"""
