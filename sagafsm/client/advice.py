"""Words an instance's actions as commands that an operator can copy. It decides nothing itself."""

import os
import shlex

from sagafsm.client.actions import Action, shared_names, stuck_child, suggested
from sagafsm.core.machine import Machine
from sagafsm.definition import Definition
from sagafsm.errors import BadData
from sagafsm.stores import POSTGRES_SCHEMES, StoreAddress
from sagafsm.support import urls

Advice = tuple[str, str]
"""A command, and what it would do."""
_PLACEHOLDERS = {"payload": "JSON", "result": "JSON", "note": "TEXT"}


def advice_for(
    definition: Definition | None, machine: Machine, actions: list[Action]
) -> list[Advice]:
    """The commands that would help now. A reply has no command, because a service sends it."""
    head, id = machine.head, machine.id
    if head.holder:
        there = command_line("show", id, options="--store STORE")
        return [(there, f"this is a copy: peer '{head.holder}' has the instance")]
    child = stuck_child(id, head.stuck)
    advice = [
        (command_for(id, each, _call_name(definition, each, actions)), each.meaning)
        for each in suggested(actions, is_a_childs_fault=bool(child))
        if each.kind != "reply"
    ]
    if child:
        advice.insert(0, (command_line("show", child), "see why the child is stuck"))
    return advice


def resume_advice(participant: str) -> Advice:
    return command_line("resume", participant), f"let all calls to {participant} go out again"


def _call_name(definition: Definition | None, action: Action, actions: list[Action]) -> str | None:
    """The name of the action's call, unless that could mean another call too."""
    if definition is None or action.kind != "resolve" or action.about in shared_names(actions):
        return None
    names = {spec.name for spec in definition.commands()}
    return action.about if action.about in names else None


def command_for(id: str, action: Action, call_name: str | None = None) -> str:
    """The action as a command, with a placeholder for each value that it needs."""
    options = [f"--{name} {_PLACEHOLDERS[name]}" for name in action.needs]
    if action.kind == "resolve":
        options.insert(0, "--succeeded" if action.arguments["succeeded"] else "--no-effect")
    subject = call_name or action.key or action.about
    return command_line(action.kind, id, *filter(None, [subject]), options=" ".join(options))


def command_line(verb: str, id: str, *arguments: str, options: str = "") -> str:
    """A command that a shell and the option parser both read as it is meant."""
    words = shlex.join([id, *arguments])
    looks_like_an_option = id.startswith("-")
    parts = (options, "--", words) if looks_like_an_option else (words, options)
    return " ".join(filter(None, ("sagafsm", verb, *parts)))


def location_of(address: StoreAddress) -> str:
    """What names this store from any folder. A URL loses its user and password."""
    text = os.fspath(address)
    if text.startswith(POSTGRES_SCHEMES):
        return urls.locating(text)
    path = text.removeprefix("sqlite:///")
    return path if path == ":memory:" else os.path.abspath(os.path.expanduser(path))


def on_store(command: str, location: str) -> str:
    """The command with its --store, so that it cannot act on another store's instance."""
    words = shlex.split(command)
    end_of_options = words.index("--") if "--" in words else len(words)
    if "--store" not in words[:end_of_options]:
        words[end_of_options:end_of_options] = ["--store", location]
    return shlex.join(words)


def real_note(note: str) -> str:
    """An abandoned instance's note is all that tells the next person what is left to mend."""
    if note.strip() in ("", _PLACEHOLDERS["note"]):
        raise BadData(
            "Write a real note: say why the instance is abandoned, and who deals with what is left."
        )
    return note
