"""Drives the core by hand, one outcome at a time."""

from sagafsm.simulation.engine import Engine


class Trial(Engine):
    def __init__(self, saga, input="{}"):
        super().__init__(saga.definition, input, "x")
        self.start()
        self.head = self.root.machine.head

    def flight(self, name):
        return [f for f in self.flights.values() if f.command.declaration == name][-1]

    def reply(self, name, outcome):
        self.answer(flight := self.flight(name), outcome)
        return flight

    def ask(self, request, id="x"):
        turn = self.apply(id, request)
        assert not turn.refusal
        return turn

    def reasons_logged(self):
        return [entry.reason for _, entry in self.log if entry.kind == "stuck"]
