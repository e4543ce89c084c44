"""Every saga rule, and nothing else: no I/O, no clock, no randomness.

The core is one function, `decide.decide`. It takes a saga's frozen `Definition`, one instance's
`Machine`, an event and the time. It changes the machine, and returns a `Decision` that lists the
commands to send. The runner, the peers, the simulator and the diagrams all call that function, so
they cannot disagree about what a saga does.


An instance
-----------

An instance is in one state of its definition. Each transition that it takes is a *visit*, and the
visits form its *path*. A visit makes *calls*: one for a step, and several for a `parallel` or an
`each`. A call is sent in *attempts*, which all have the same key. When a visit's calls have all
succeeded, the instance moves to the next state.

When a call fails for good, or on a cancel or the deadline, the instance *unwinds*. It goes back
along its path, last visit first, and sends a *compensation* for each call that succeeded or may
have. A compensation is a call too. Once the *pivot* has succeeded there is no way back, so the
instance can only go on. A *checkpoint* makes the path up to it final: the instance is then before a
pivot again, and unwinding stops there.

    new --> forward --> completed        A parent can send a completed child back,
               |            |            so that it unwinds after all.
               v            |
           unwinding <------+
               |
               v
          compensated

Those are its *phases*. In any of them it can be *stuck*: it cannot go on by itself without the
risk of a wrong ending, so it waits for an operator, who can also end it as `abandoned`.


A call
------

    State     The call                           Next
    -------   --------------------------------   -------------------------------------------------
    queued    waits for its turn                 sent; pending, if it starts or recalls a child
    sent      has an attempt out                 done; pending; backoff; given up; queued again, if
                                                 the attempt is withdrawn or cut off by a shutdown
    pending   waits for a reply, or its child    done; backoff; given up
    backoff   waits to be tried again            queued
    done      has succeeded                      queued, only for a compensation that is repeated
    failed    is given up, and the saga copes    done, by a late success
    blocked   is given up, and the saga is stuck queued, by a retry; done, by a success or a
                                                 resolve; failed, by a resolve, cancel or abandon

Three rules cut across that table.

1. A success counts from any attempt and in any state, because the effect is there whether or not
   anybody still waits for it. The exception is a compensation's attempt that was sent before its
   step succeeded late, and so may have undone nothing. A failure counts only from the latest
   attempt.
2. A timeout, a crash or an unexpected error leaves *doubt*: the attempt may have had its effect.
   So does a rejection of a redelivered command, or of a step with `atomic=False`. Doubt outlasts
   later attempts. Only a success, a final rejection or an operator clears it, and a step that is
   given up in doubt is compensated.
3. Once the saga has stopped, a step that has no attempt out goes straight to `failed`. So does
   an `interruptible` one that has, and it is then in doubt.


Where things are decided
------------------------

    records, machine    What is stored about an instance, and its indexes in memory
    events, decision    What goes into `decide`, and what comes out
    keys, addressing    What calls and children are called, and which call a request means
    decide              Gives each event to its rule
    timeline            Puts requests, timers and the deadline in the order of their own times
    locks               When an instance may begin, if others have its keys; and `lock_queues`
    forward, timers     Which transition is taken next
    functions           How the saga's own `when`, `send` and the like are called
    signals, results    What enters the data, and `patches` how a large value is kept
    sending             When a call goes out, and `payloads` with what
    lines               Where it waits if its participant has no room
    answers             Whether an outcome counts
    failures            Whether a call is tried again, given up, or makes the saga stuck
    causes              How much of a failure a participant is told
    progress            What keeps a long call alive
    references          Which attempt a webhook is about
    late_success        What happens when a step lands after the saga gave it up
    unwind              The way back
    checkpoints         Where that way ends, and `forgetting` what lies behind it
    cancelling          A cancel or the deadline, also during the pivot
    pivots              The race between a parent's cancel and its child's pivot
    operators           Retry, resolve and abandon; `actions` lists those that apply now
    children, reports   What a parent and its children tell each other
    status              What all of this adds up to for a reader
    edits               Whether an edited definition can still carry an instance
    adoption            What an instance gains from the release that takes it up
    handover            Among peers: who has an instance
    peer_ids            Among peers: which of two starts with one id runs
"""

from typing import Literal

CallState = Literal["queued", "sent", "pending", "backoff", "done", "failed", "blocked"]

OPEN: frozenset[CallState] = frozenset(("queued", "sent", "pending", "backoff"))
"""The states in which a call goes on by itself. Its visit waits until none is left in them."""

BEGUN: frozenset[CallState] = frozenset(("sent", "pending", "backoff"))
"""The states in which a call takes up one of the places that `limit=` allows."""
