"""A flight, a hotel, a car and some excursions, all at once. If one fails, all are cancelled.

sagafsm run definitions/trip.py
sagafsm run definitions/trip.py --input '{"city": "Venice", "excursions": ["lagoon"]}'
"""

import logging

import attrs

from sagafsm import Call, Instance, Rejected, Saga, State, compensation, parallel, step

log = logging.getLogger(__name__)


@attrs.frozen
class Trip:
    city: str
    excursions: tuple[str, ...] = ()
    needs_car: bool = True
    tickets: tuple[str, ...] = ()


class TripSaga(Saga[Trip], name="trip"):
    """Book every part of a trip, or none."""

    planned = State(initial=True)
    booked = State(final=True)

    book_flight = step(planned.to(booked), at="flights")
    book_hotel = step(planned.to(booked), at="hotels")
    book_car = step(planned.to(booked), at="cars", when=lambda trip: trip.needs_car)
    book_excursion = step(
        planned.to(booked), at="tours", each=lambda trip: trip.excursions, into="tickets"
    )
    book_everything = parallel(book_flight, book_hotel, book_car, book_excursion)

    cancel_flight = compensation(book_flight)
    cancel_hotel = compensation(book_hotel)
    cancel_car = compensation(book_car)
    cancel_excursion = compensation(book_excursion)


class Agency:
    """Bookings by step key. A cancelled key stays, so that a late booking is refused."""

    def __init__(self, name: str, sold_out: tuple[str, ...] = ()) -> None:
        self.name, self.sold_out = name, sold_out
        self.bookings: dict[str, str | None] = {}

    def standing(self) -> list[str]:
        return sorted(filter(None, self.bookings.values()))

    async def book(self, what: str, call: Call) -> str:
        if what in self.sold_out or self.bookings.setdefault(call.key, what) is None:
            raise Rejected("none_free")
        log.info("%s: booked %s", self.name, self.standing())
        return f"ticket-{what}"

    async def book_in_city(self, trip: Trip, call: Call) -> None:
        await self.book(trip.city, call)

    async def cancel(self, _: object, call: Call) -> None:
        self.bookings[call.step_key] = None
        log.info("%s: booked %s", self.name, self.standing())


class World:
    def __init__(self) -> None:
        flights, hotels, tours = Agency("flights"), Agency("hotels"), Agency("tours")
        cars = Agency("cars", sold_out=("Venice",))
        self.agencies = flights, hotels, cars, tours
        # A participant can also be a mapping from commands to functions.
        self.participants = {
            "flights": {"book_flight": flights.book_in_city, "cancel_flight": flights.cancel},
            "hotels": {"book_hotel": hotels.book_in_city, "cancel_hotel": hotels.cancel},
            "cars": {"book_car": cars.book_in_city, "cancel_car": cars.cancel},
            "tours": {"book_excursion": tours.book, "cancel_excursion": tours.cancel},
        }

    def check(self, instance: Instance[Trip]) -> None:
        trip, standing = instance.data, [agency.standing() for agency in self.agencies]
        if instance.status == "completed":
            city = [trip.city]
            assert standing == [city, city, city * trip.needs_car, sorted(trip.excursions)]
        else:
            assert not any(standing), f"still booked: {standing}"


participants = World().participants
sample = Trip("Lisbon", ("castle", "harbour"))
