"""`onceql` in a process that is killed just before or just after its Nth write to the state store."""

import os
import signal
import sys
from contextlib import contextmanager

from onceql.cli.entry import main
from onceql.store.database import StateDatabase

moments_left = int(sys.argv.pop(1))
writing = StateDatabase.writing


def pass_a_moment():
    global moments_left
    if moments_left == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    moments_left -= 1


@contextmanager
def writing_or_dying(database):
    pass_a_moment()
    with writing(database) as connection:
        yield connection
    pass_a_moment()


StateDatabase.writing = writing_or_dying
main()
