"""The kinds of trouble. Each kind is a method of `Blow`, which returns when its trouble ends."""

import json
import random
import re
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.chaos import services
from benchmarks.chaos.deployments import Deployment
from benchmarks.chaos.orders import OPTIONAL, is_sound
from benchmarks.chaos.processes import Process
from benchmarks.chaos.settings import Settings
from benchmarks.chaos.shop import Shop
from tests.support.servers import Server


class Blow:
    """One blow, and what was seen of it. Call `strike`, and then `await_recovery`.

    `round` counts from 0.
    """

    def __init__(
        self,
        kind: str,
        deployment: Deployment,
        shop: Shop,
        settings: Settings,
        chance: random.Random,
        round: int = 0,
    ) -> None:
        self.kind = kind
        self._deployment, self._shop, self._settings = deployment, shop, settings
        self._chance, self._round = chance, round
        self.victim = ""
        self.under_way = len(shop.under_way)
        """How many orders were under way when it fell."""
        self.recovery = 0.0
        """The seconds from its end until every order that was placed before then had ended."""
        self.delay: float | None = None
        """The longest that an order took which did not need the sick participant."""
        self._must_complete: list[str] = []
        """The orders that this blow gives no reason to undo."""
        self.faults: list[str] = []

    def __str__(self) -> str:
        return f"{self.kind} ({self.victim})" if self.victim else self.kind

    def strike(self) -> None:
        KINDS[self.kind](self)

    def kill_runner(self) -> None:
        self._kill(self._chance.choice(self._deployment.runners))

    def kill_participant(self) -> None:
        self._kill(self._chance.choice(list(self._deployment.participants.values())))

    def freeze_runner(self) -> None:
        """It outlasts the lease, so the runner wakes to find its sagas taken."""
        process = self._chance.choice(self._deployment.runners)
        self.victim = process.name
        process.freeze()
        self._shop.work_for(self._settings.lease * self._chance.uniform(1.3, 1.6))
        process.thaw()

    def freeze_participant(self) -> None:
        process = self._deployment.participants[self._choose_victim()]
        process.freeze()
        self._hold_up_a_crowd()
        process.thaw()

    def restart_database(self) -> None:
        self._restart(self._deployment.database)

    def restart_broker(self) -> None:
        self._restart(self._deployment.broker)

    def several_at_once(self) -> None:
        """A server restarts while one process is frozen and another is starting."""
        frozen, killed = self._chance.sample(self._deployment.processes, 2)
        frozen.freeze()
        self._kill(killed)
        (self.restart_broker if self._round % 2 else self.restart_database)()
        frozen.thaw()
        self.victim = f"{frozen.name} and {killed.name}"

    def silence(self, server: str) -> None:
        """Open connections never pass anything again, and neither end is told.

        In every second round only half of them are hit, so that a process is cut off in part.
        """
        proxy = self._deployment.proxies[server]
        if self._round % 2:
            self.victim, links = "half of the connections", list(proxy.links)
            for link in self._chance.sample(links, (len(links) + 1) // 2):
                link.is_silent = True
        else:
            self.victim = "every connection"
            proxy.silence(new_ones_too=True)
            self._shop.work_for(self._chance.uniform(*self._settings.outage))
            proxy.heal()

    def hang_participant(self) -> None:
        marker = services.hang_marker(self._deployment.folder, self._choose_victim())
        marker.touch()
        self._hold_up_a_crowd()
        marker.unlink()

    def fill_queue(self) -> None:
        """With a limit of 0 the queue is always full, so the broker refuses each message."""
        pattern = f"^{re.escape(self._deployment.queues[self._choose_victim()])}$"
        policy = json.dumps({"max-length": 0, "overflow": "reject-publish"})
        self._control_broker("set_policy", "--apply-to", "queues", "full", pattern, policy)
        self._hold_up_a_crowd()
        self._control_broker("clear_policy", "full")

    def pause_participant(self) -> None:
        """A paused call uses no attempt, so it is no reason to undo an order."""
        client = self._deployment.clients[self._choose_victim()]
        client.pause(self.victim)
        self._expect_to_complete(self._hold_up_a_crowd())
        client.resume(self.victim)

    def poison_participant(self) -> None:
        """It ends with the poisonous order. Its neighbours die with it, but must still complete."""
        shop, self.victim = self._shop, "payments"
        exits = self._deployment.participants[self.victim].exits
        deaths_before, neighbours = exits.count(services.POISONED), list(shop.under_way)
        poisonous = shop.place_poisonous_order()
        self._expect_to_complete(neighbours + self._send_a_crowd())
        if not shop.wait(lambda: poisonous not in shop.under_way, self._settings.patience):
            self.faults.append(f"the poisonous {poisonous} did not end")
        if not (deaths := exits.count(services.POISONED) - deaths_before):
            self.faults.append(f"the poisonous {poisonous} killed nothing")
        self.victim += f", which died {deaths} times"

    def await_recovery(self) -> None:
        """Once the trouble has ended, see through every order that was placed before then."""
        shop, limit, ended = self._shop, self._settings.recovery, time.monotonic()
        if stalled := shop.stalled(limit):
            self.faults.append(f"stalled for {limit:g} s after it: {some_of(stalled)}")
        self.recovery = time.monotonic() - ended
        if undone := [id for id in self._must_complete if shop.was_undone(id)]:
            self.faults.append(f"sound orders were undone: {some_of(undone)}")
        self._close_silent_connections()
        if not shop.wait(self._deployment.all_work, limit):
            self.faults.append("a process did not come back")

    def _close_silent_connections(self) -> None:
        """One that nobody has used since would be blamed on a later blow."""
        for proxy in self._deployment.proxies.values():
            for link in list(proxy.links):
                if link.is_silent:
                    link.close()

    def _choose_victim(self) -> str:
        self.victim = self._chance.choice(OPTIONAL)
        return self.victim

    def _kill(self, process: Process) -> None:
        self.victim = process.name
        process.kill()
        process.start()

    def _restart(self, server: Server) -> None:
        server.stop()
        self._shop.work_for(self._chance.uniform(*self._settings.outage))
        server.start()

    def _send_a_crowd(self) -> list[str]:
        """Place orders while the victim is sick, and see through those that do not need it."""
        shop, promptly = self._shop, self._settings.promptly
        seconds = self._chance.uniform(*self._settings.sickness)
        # The shop's own backlog would count as delay, so the healthy part of it goes first.
        shop.allowed = shop.placed
        earlier = [id for id in shop.under_way if shop.orders[id].skips == self.victim]
        self._expect_to_complete(earlier)
        shop.durations(earlier, promptly)
        # One order of the crowd is kept back, to be the poisonous one.
        crowd = shop.place_evenly(self._settings.crowd - 1, seconds)
        bystanders = [id for id in crowd if shop.orders[id].skips == self.victim]
        self._expect_to_complete(bystanders)
        durations = shop.durations(bystanders, promptly)
        self.delay = max(durations.values(), default=None)
        if late := [id for id, seconds in durations.items() if seconds > promptly]:
            self.faults.append(f"it spread to orders that do not need it: {some_of(late)}")
        return crowd

    def _hold_up_a_crowd(self) -> list[str]:
        """The same, for a victim that does no work at all. If it did, the blow proves nothing."""
        shop, crowd = self._shop, self._send_a_crowd()
        in_need = {id for id in crowd if shop.orders[id].skips != self.victim}
        if len(passed := in_need & shop.completed) > len(in_need) / 2:
            self.faults.append(f"it did not hold up orders that need it: {some_of(passed)}")
        return crowd

    def _expect_to_complete(self, ids: Iterable[str]) -> None:
        self._must_complete += [id for id in ids if is_sound(id, self._shop.orders[id])]

    def _control_broker(self, *arguments: str) -> None:
        """The command takes a second or more, in which the shop must go on following its orders."""
        with ThreadPoolExecutor(1) as thread:
            control = thread.submit(self._deployment.control_broker, *arguments)
            self._shop.wait(control.done, self._settings.patience)
        control.result()


def some_of(ids: Iterable[str]) -> str:
    first, *others = sorted(ids)
    return f"{first} and {len(others):,} more" if others else first


KINDS: dict[str, Callable[[Blow], None]] = {
    "kill-runner": Blow.kill_runner,
    "kill-participant": Blow.kill_participant,
    "freeze-runner": Blow.freeze_runner,
    "freeze-participant": Blow.freeze_participant,
    "restart-database": Blow.restart_database,
    "restart-broker": Blow.restart_broker,
    "several-at-once": Blow.several_at_once,
    "silence-store": partial(Blow.silence, server="store"),
    "silence-broker": partial(Blow.silence, server="broker"),
    "hang-participant": Blow.hang_participant,
    "poison-participant": Blow.poison_participant,
    "fill-queue": Blow.fill_queue,
    "pause-participant": Blow.pause_participant,
}


def kinds_for(*, choreography: bool) -> list[str]:
    """Peers count as participants, and have no runner beside them."""
    return [kind for kind in KINDS if not (choreography and kind.endswith("-runner"))]
