"""Progress of long jobs. The library reports it; whoever wants to show it listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[float], None]
Listener = Callable[[str, float], AbstractContextManager[Advance]]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def task(label: str, total: float) -> AbstractContextManager[Advance]:
    """Open a job of `total` units. Call what it yields with each amount done."""
    listener = _listener.get()
    return listener(label, total) if listener else nullcontext(lambda _: None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the jobs opened inside to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def named(label: str) -> AbstractContextManager[None]:
    """Show the jobs opened inside under this label, in place of their own."""
    listener = _listener.get()
    return listening(lambda _, total: listener(label, total)) if listener else nullcontext()
