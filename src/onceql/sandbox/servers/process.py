"""A process that outlives the command that launched it, and that later commands find again."""

import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

import psutil
from tenacity import Retrying, retry_if_result, stop_after_delay, wait_fixed

from onceql.sandbox.servers.files import read_json, write_json

_SECONDS_TO_END = 15
# The rest stays behind: Java, Hadoop and Flink take options, settings and proxies from dozens of variables.
_INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "TZ", "TMPDIR", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONUSERBASE")


@dataclass(frozen=True)
class Process:
    folder: Path  # its working directory
    name: str

    @property
    def log(self) -> Path:
        return self.folder / f"{self.name}.log"

    @property
    def output(self) -> Path:
        """What it prints rather than logs, such as the reason why Java itself won't start."""
        return self.folder / f"{self.name}.out"

    @property
    def _record(self) -> Path:
        return self.folder / f"{self.name}.pid"

    def launch(self, command: Sequence[str]) -> None:
        if self.log.exists():  # so that the log speaks of this run alone
            self.log.replace(self.folder / f"{self.name}.previous.log")
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        with self.output.open("wb") as output:
            child = subprocess.Popen(
                command,
                cwd=self.folder,
                # Java encodes file names by the locale, and glibc keeps freed memory in each arena.
                env=environment | {"LC_ALL": "C.UTF-8", "MALLOC_ARENA_MAX": "2"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        record = {"pid": child.pid, "created": _creation_time(child.pid), "folder": str(self.folder.resolve())}
        write_json(self._record, record)
        Thread(target=child.wait, daemon=True).start()  # leave no zombie while this command lasts

    def alive(self) -> bool:
        """One whose folder was moved doesn't count, as its settings name the old place. It is still ours to stop."""
        return self._find() is not None and read_json(self._record).get("folder") == str(self.folder.resolve())

    def listening_ports(self) -> set[int]:
        with suppress(psutil.Error):
            if found := self._find():
                return {link.laddr.port for link in found.net_connections("tcp") if link.status == psutil.CONN_LISTEN}
        return set()

    def stop(self) -> None:
        if found := self._find():
            with suppress(psutil.NoSuchProcess):
                found.terminate()
                if _outlasts(found, _SECONDS_TO_END):
                    found.kill()
                    _outlasts(found, _SECONDS_TO_END)
        self._record.unlink(missing_ok=True)

    def _find(self) -> psutil.Process | None:
        """The recorded process, unless its pid has passed to another, or the record is a copy from another folder."""
        record = read_json(self._record)
        with suppress(KeyError, OSError, psutil.Error):
            found = psutil.Process(record["pid"])
            if _creation_time(found.pid) == record["created"] and self._works_here(found) and _runs(found):
                return found
        return None

    def _works_here(self, process: psutil.Process) -> bool:
        """MySQL moves into its data folder."""
        return self.folder.samefile(folder := Path(process.cwd())) or self.folder.samefile(folder.parent)


def _creation_time(pid: int) -> float:
    """Linux counts it from the boot, whose time moves whenever the clock is set."""
    origin = psutil.boot_time() if psutil.LINUX else 0
    return round(psutil.Process(pid).create_time() - origin, 2)


def _runs(process: psutil.Process) -> bool:
    """A zombie has ended even if nobody reaps it, but holds its ports and locks until its last thread is gone."""
    try:
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.NoSuchProcess:
        return False


def _outlasts(process: psutil.Process, seconds: float) -> bool:
    watch = Retrying(
        retry=retry_if_result(bool),
        wait=wait_fixed(0.02),
        stop=stop_after_delay(seconds),
        retry_error_callback=lambda _: True,
    )
    return watch(_runs, process)
