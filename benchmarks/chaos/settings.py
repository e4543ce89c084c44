"""How hard a chaos run pushes, and how long it waits. All times are in seconds."""

import attrs


@attrs.frozen
class Settings:
    """The defaults are those of the long run, which keeps sagafsm's own lease and heartbeat."""

    under_way: int = 400
    """How many orders the shop keeps under way."""
    transfers: int = 8
    """How many transfers are kept under way beside them, where there are runners."""
    crowd: int = 1000
    """How many more it places while a participant is sick."""
    concurrency: int = 250
    """The places for calls in each runner or peer."""
    lease: float = 10
    heartbeat: int | None = None
    timeout: float = 20
    """That of each attempt. The longer blows outlast it, so that attempts end in doubt."""
    sickness: tuple[float, float] = (8, 22)
    """The least and the most time for which a participant is sick."""
    outage: tuple[float, float] = (0, 2)
    """The same for a server that is down, or whose new connections are silent too."""
    recovery: float = 60
    """Every order that was placed before a blow's end must, from then on, move this often."""
    promptly: float = 12
    """The most that an order may take while a participant that it does not need is sick."""
    patience: float = 300
    """The bound on every other wait."""

    def fitted_to(self, orders_for_a_blow: int) -> "Settings":
        """Scale down for a run with few orders.

        The crowd must outnumber the places of both runners, or an unfair runner would pass.
        """
        under_way = min(self.under_way, orders_for_a_blow // 3)
        crowd = min(self.crowd, orders_for_a_blow - under_way)
        concurrency = min(self.concurrency, crowd // 4)
        transfers = min(self.transfers, under_way // 3)
        return attrs.evolve(
            self, under_way=under_way, crowd=crowd, concurrency=concurrency, transfers=transfers
        )
