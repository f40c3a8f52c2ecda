"""Starts and ends processes, and waits on them."""

import os
import shutil
import subprocess
from contextlib import contextmanager

from tenacity import Retrying, retry_if_not_result, stop_after_delay, wait_fixed

from onceql.flink.distribution import JAVA, SAME_EVERYWHERE, given_options
from onceql.sandbox.servers.java import QUICK_COMPILER

_LOGGING = """
rootLogger.level = INFO
rootLogger.appenderRef.console.ref = console
appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %d{HH:mm:ss,SSS} %-5p %c{1} - %m%n
"""


def on_path(name):
    if not (found := shutil.which(name)):
        raise FileNotFoundError(f"{name} is not on the PATH. `make programs` installs it.")
    return found


def java(folder, hosts):
    """The start of a command for a light JVM, to which only the names in `hosts` resolve."""
    (folder / "tmp").mkdir(parents=True, exist_ok=True)
    (folder / "log4j2.properties").write_text(_LOGGING)
    (folder / "java.security").write_text("networkaddress.cache.negative.ttl=0\n")  # `hosts` grows
    return [
        JAVA,
        QUICK_COMPILER,
        "-Xms32m",
        "-XX:+UseSerialGC",
        "-XX:MetaspaceSize=128m",  # else loading classes sets off one full collection after another
        "-XX:ReservedCodeCacheSize=240m",
        "-XX:-UsePerfData",
        *SAME_EVERYWHERE,
        f"-Djava.io.tmpdir={folder / 'tmp'}",
        f"-Djdk.net.hosts.file={hosts}",
        "-Djava.net.preferIPv4Stack=true",
        "-Djava.security.properties=java.security",
        "-Dlog4j2.configurationFile=log4j2.properties",
        *given_options("ONCEQL_SERVER_OPTIONS"),
    ]


def launch(command, folder, log, environment):
    """It inherits only the PATH, so that no proxy or login of this machine reaches it."""
    basics = {"PATH": os.environ["PATH"], "HOME": str(folder), "LC_ALL": "C.UTF-8", "MALLOC_ARENA_MAX": "2"}
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as output:
        return subprocess.Popen(
            command, cwd=folder, env=basics | environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )


@contextmanager
def running(name, command, folder, environment=None):
    """Yield a function that waits for a condition, and fails with the program's output if that ends first."""
    log = folder / f"{name}.log"
    process = launch(command, folder, log, environment or {})

    def wait_until(condition):
        def holds():
            assert process.poll() is None, f"{name} has ended:\n{log.read_text(errors='replace')[-4000:]}"
            return condition()

        wait_for(holds, f"{name} to start; see {log}")

    try:
        yield wait_until
    finally:
        process.kill()  # nothing of its state is needed again
        process.wait()


def wait_for(condition, what, seconds=180):
    def give_up(_):
        raise TimeoutError(f"Waited {seconds} s for {what}")

    retry = retry_if_not_result(bool)
    return Retrying(retry=retry, wait=wait_fixed(0.1), stop=stop_after_delay(seconds), retry_error_callback=give_up)(
        condition
    )
