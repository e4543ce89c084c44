"""Which compensation is the first to run when unwinding begins in each state."""

from .model import Key
from .routes import Routes, undone_parts

END: Key = ("compensated",)


def ways_back(routes: Routes) -> tuple[dict[str, Key], dict[Key, list[Key]]]:
    """Return where unwinding goes first from each state, and the choices of each fork.

    It goes to ("undo", transition, target), to `END`, or to ("fork", state) if that depends on the
    way that the instance came. Forks lead to other forks, so the number of arrows grows only as the
    saga does.
    """
    last_stops = {*routes.starts, *(arc.target for arc in routes.paths.checkpoints)}
    choices: dict[Key, list[Key]] = {
        ("fork", state): [END] if state in last_stops else []
        for state in routes.order
        if state in routes.unwinds
    }
    for arc in filter(routes.passes_back, routes.paths.arcs):
        is_undone = not arc.failed and undone_parts(arc.transition)
        step = ("undo", arc.transition.name, arc.target) if is_undone else ("fork", arc.source)
        choices["fork", arc.target].append(step)

    # Every state begins as a fork. One with a single choice is replaced by that choice.
    replaced: dict[Key, Key] = {}

    def resolved(key: Key) -> Key:
        while key in replaced:
            key = replaced[key]
        return key

    states = [state for _, state in choices]
    has_changed = True
    while has_changed:
        has_changed = False
        for fork, options in list(choices.items()):
            choices[fork] = [each for each in dict.fromkeys(map(resolved, options)) if each != fork]
            if len(choices[fork]) == 1:
                replaced[fork] = choices.pop(fork)[0]
                has_changed = True
    return {state: resolved(("fork", state)) for state in states}, choices
