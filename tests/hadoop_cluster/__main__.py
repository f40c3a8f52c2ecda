"""`python -m hadoop_cluster FOLDER` runs until SIGTERM, and writes FOLDER/rig.json. `--fetch` only gets the jars."""

import signal
import sys
from contextlib import suppress
from pathlib import Path

from hadoop_cluster import hadoop_cluster, realm
from hadoop_cluster.jars import daemon_classpath

if sys.argv[1] == "--fetch":
    daemon_classpath()
else:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(sys.argv[1]).absolute()
    with suppress(KeyboardInterrupt), realm(folder) as kerberos, hadoop_cluster(folder, kerberos) as hadoop:
        hadoop.save(folder / "rig.json")
        try:
            signal.pause()
        finally:
            (folder / "rig.json").unlink()
