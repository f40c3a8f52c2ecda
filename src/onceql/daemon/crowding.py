"""Keeps all the daemons of a user within one amount of memory. Each notes its size in its lock file."""

import os
from contextlib import suppress

import psutil

from onceql.daemon.addresses import Address, all_addresses
from onceql.daemon.client import dismiss

_USUAL_MEGABYTES = 3072


def make_room(own: Address) -> bool:
    """Dismiss those that have been idle for longest. Returns whether there is room for this one at all."""
    given = os.environ.get("ONCEQL_RESIDENT_MB", "")
    room = (int(given) if given.isdecimal() else _USUAL_MEGABYTES) << 20
    if (size := psutil.Process().memory_info().rss) > room:
        return False
    with suppress(OSError):
        own.lock.write_text(str(size))
        others = (address for address in all_addresses() if address.lock != own.lock)
        for other in sorted(others, key=lambda address: -address.lock.stat().st_mtime):
            if size + (theirs := _size_of(other)) > room:
                dismiss(other)
            else:
                size += theirs
    return True


def _size_of(address: Address) -> int:
    """The files of one that has ended are deleted."""
    with suppress(BlockingIOError), address.taken():
        try:
            address.connect().close()
        except OSError:
            address.socket.unlink(missing_ok=True)
            address.lock.unlink()
            return 0
    return int(address.lock.read_text() or 0)
