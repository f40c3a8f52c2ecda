import subprocess
from contextlib import contextmanager, suppress

import psutil
from tenacity import Retrying, retry_if_result, stop_after_delay, wait_fixed


@contextmanager
def serving(command, folder, is_ready, environment):
    """Yield the process once `is_ready()`. It is killed in the end, with all that it started."""
    output = folder / "output"
    with (
        output.open("w") as log,
        subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.PIPE, stdout=log, stderr=log
        ) as process,
    ):

        def pending():
            assert process.poll() is None, f"{command[0]} ended in {folder}:\n{output.read_text()[-4000:]}"
            return not is_ready()

        try:
            Retrying(retry=retry_if_result(bool), stop=stop_after_delay(240), wait=wait_fixed(0.1))(pending)
            yield process
        finally:
            if process.poll() is None:
                _kill_with_descendants(psutil.Process(process.pid))


def _kill_with_descendants(parent):
    parent.suspend()  # so that it starts no more
    for each in (*parent.children(recursive=True), parent):
        with suppress(psutil.NoSuchProcess):
            each.kill()
