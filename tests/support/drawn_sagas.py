"""Sagas that are hard to draw well. The gallery shows some of them."""

from datetime import timedelta

import attrs

from sagafsm import Abort, Saga, State, compensation, move, parallel, step, subsaga, wait


@attrs.frozen
class Data:
    digital: bool = False
    express: bool = False
    gift: bool = False
    parcels: tuple[dict[str, bool], ...] = ()
    due: float = 60


def linear(names, pivot=None, name="linear"):
    """`names` are (step, participant, compensation or None)."""
    states = [State(initial=n == 0, final=n == len(names)) for n in range(len(names) + 1)]
    body = {f"s{number}": state for number, state in enumerate(states[:-1])} | {"done": states[-1]}
    for number, (does, at, undoes) in enumerate(names):
        is_early = pivot is None or number < pivot
        edge = states[number].to(states[number + 1])
        body[does] = step(edge, at=at, pivot=number == pivot, undo=bool(undoes) or not is_early)
        if undoes and is_early:
            body[undoes] = compensation(body[does])
    return type(Saga)(name, (Saga,), {**body, "__orig_bases__": (Saga[Data],)}, name=name)


Onboarding = linear(
    [
        ("create_account", "accounts", "delete_account"),
        ("check_identity", "compliance", None),
        ("reserve_number", "numbers", "release_number"),
        ("allocate_sim", "warehouse", "return_sim"),
        ("open_billing", "billing", "close_billing"),
        ("authorize_deposit", "payments", "void_deposit"),
        ("provision_network", "network", "deprovision_network"),
        ("enable_voicemail", "voicemail", "disable_voicemail"),
        ("port_number", "registry", None),
        ("capture_deposit", "payments", None),
        ("ship_sim", "shipping", None),
        ("send_welcome", "mail", None),
    ],
    pivot=8,
    name="onboarding",
)


class Fulfilment(Saga[Data], name="fulfilment"):
    """Two branches of several steps, which meet again."""

    placed = State(initial=True)
    authorized = State()
    licensed = State()
    picked = State()
    packed = State()
    ready = State()
    done = State(final=True)

    authorize = step(placed.to(authorized), at="payments")
    issue_licence = step(authorized.to(licensed), at="licences", when=lambda order: order.digital)
    grant_download = step(licensed.to(ready), at="downloads")
    pick = step(authorized.to(picked), at="warehouse")
    pack = step(picked.to(packed), at="warehouse")
    book_courier = step(packed.to(ready), at="couriers")
    capture = step(ready.to(done), at="payments", pivot=True)

    void = compensation(authorize)
    revoke_licence = compensation(issue_licence)
    revoke_download = compensation(grant_download)
    restock = compensation(pick)
    unpack = compensation(pack)
    cancel_courier = compensation(book_courier)


class Checkout(Saga[Data], name="checkout", deadline=timedelta(hours=2)):
    """A declined card can be replaced, as often as the deadline allows."""

    opened = State(initial=True)
    held = State()
    declined = State()
    paid = State()
    done = State(final=True)
    given_up = Abort()

    hold_seats = step(opened.to(held), at="seats", atomic=False)
    charge = step(held.to(paid), at="payments", otherwise={"card_declined": declined})
    new_card = wait(declined.to(held))
    too_slow = move(declined.to(given_up), after=timedelta(minutes=15))
    issue_tickets = step(paid.to(done), at="tickets", pivot=True)

    free_seats = compensation(hold_seats)
    refund = compensation(charge)


class Parcel(Saga[Data], name="parcel"):
    new = State(initial=True)
    labelled = State()
    booked = State(final=True)

    print_label = step(new.to(labelled), at="labels")
    book_pickup = step(labelled.to(booked), at="couriers")

    void_label = compensation(print_label)
    cancel_pickup = compensation(book_pickup)


class Shipment(Saga[Data], name="shipment"):
    """Sub-sagas, alone and in parallel."""

    new = State(initial=True)
    sampled = State()
    arranged = State()
    done = State(final=True)

    send_sample = subsaga(new.to(sampled), Parcel)
    send_parcels = subsaga(sampled.to(arranged), Parcel, each=lambda order: order.parcels)
    insure = step(sampled.to(arranged), at="insurer", when=lambda order: order.express)
    arrange = parallel(send_parcels, insure)
    invoice = step(arranged.to(done), at="billing", pivot=True)

    cancel_insurance = compensation(insure)


class Odd(Saga[Data], name="odd"):
    """The rarer constructs: two sources, a wait as the pivot, and failures after it."""

    new = State(initial=True)
    wrapped = State()
    plain = State()
    offered = State()
    accepted = State()
    by_post = State()
    done = State(final=True)
    lapsed = Abort()

    wrap = step(new.to(wrapped), at="gifts", when=lambda order: order.gift)
    skip = move(new.to(plain))
    offer = step(wrapped.to(offered) | plain.to(offered), at="sales", command="make_offer")
    accept = wait(offered.to(accepted), pivot=True)
    lapse = move(offered.to(lapsed), after=lambda order: order.due)
    email = step(accepted.to(done), at="mail", otherwise=by_post)
    post = step(by_post.to(done), at="post")

    unwrap = compensation(wrap)
    unskip = compensation(skip, at="audit")
    withdraw = compensation(offer)
    recall = compensation(email)


class Polling(Saga[Data], name="polling"):
    """Loops on one state."""

    new = State(initial=True)
    open = State()
    closed = State(final=True)
    dropped = Abort()

    begin = step(new.to(open), at="jobs", undo=False, otherwise={"busy": new})
    poke = wait(open.to(open))
    tick = move(open.to(open), after=60)
    finish = wait(open.to(closed))
    drop = move(open.to(dropped), after=600, since=open)
