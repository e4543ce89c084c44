"""Tells the exceptions that must end a handler's caller from those that are only its failure."""

import asyncio
import threading


def is_ctrl_c(error: BaseException) -> bool:
    """Whether the user pressed Ctrl-C. Python raises that only on the main thread."""
    is_main = threading.current_thread() is threading.main_thread()
    return is_main and _is_or_contains(error, KeyboardInterrupt)


def ends_this_task(error: BaseException) -> bool:
    """Whether the current task is being cancelled or closed.

    A handler can also leak the cancellation of a task of its own, which is only a failure.
    """
    if isinstance(error, GeneratorExit):
        # Closing a coroutine raises this at its `await`, with no frame of the handler below.
        return error.__traceback__ is None or error.__traceback__.tb_next is None
    task = asyncio.current_task()
    return bool(task and task.cancelling()) and _is_or_contains(error, asyncio.CancelledError)


def _is_or_contains(error: BaseException, kind: type[BaseException]) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return error.subgroup(kind) is not None
    return isinstance(error, kind)
