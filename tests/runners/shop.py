"""A project that sums orders from Kafka into Paimon, and copies each. A lost or repeated row shows in both tables."""

import os
import signal
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from threading import Event, Thread
from types import SimpleNamespace

from direct import Topic, paimon_table_in, rows_in_paimon
from stock_broker import PLAIN, StockBroker, login, login_sql, password_of
from support import Folder, eventually, running

from onceql.jars.cache import JarCache

PASSWORD = password_of("team")
IN_ORDER, REORDERED = "SUM(amount) AS spent, COUNT(*) AS orders", "COUNT(*) AS orders, SUM(amount) AS spent"
TABLES = f"""
    CREATE CATALOG lake WITH ('type' = 'paimon', 'warehouse' = '${{LAKE}}');
    CREATE DATABASE lake.shop;
    CREATE TABLE lake.shop.totals (customer INT PRIMARY KEY NOT ENFORCED, spent INT, orders BIGINT) WITH ('bucket' = '1');
    CREATE TABLE lake.shop.copies (id INT);
    CREATE TABLE orders (id INT, customer INT NOT NULL, amount INT, note STRING) WITH (
      'connector' = 'kafka', 'topic' = '${{TOPIC}}', 'properties.bootstrap.servers' = '${{KAFKA_BROKERS}}',
      'scan.startup.mode' = 'earliest-offset', 'format' = 'json', {login_sql(module=PLAIN)}
    );
"""
JOB = f"""
    EXECUTE STATEMENT SET BEGIN
    INSERT INTO lake.shop.totals SELECT customer, spent, orders FROM (SELECT customer, {IN_ORDER} FROM orders GROUP BY customer);
    INSERT INTO lake.shop.copies SELECT id FROM orders;
    END;
"""


def broker(folder):
    return running(StockBroker(folder / "kafka", JarCache.of_user()))


class Shop(Folder):
    """Each command runs in a process of its own, since Kerberos takes another Java."""

    def __init__(self, home, name, kafka, place):
        super().__init__(home / name, "--env", "prod")
        self.lake, self.brokers, self.sent, self.variables = home / f"{name}-lake", kafka.address, 0, {}
        known = SimpleNamespace(database=name, services={"kafka": kafka.address})
        self.topic = Topic(known, login=login("admin", PLAIN))
        self.write({"tables.sql": TABLES, "totals.sql": JOB, ".env": f"KAFKA_PASSWORD={PASSWORD}\n"})
        self.move_to(place)

    def move_to(self, place, more=""):
        """`more` are lines for the environment's section."""
        self.place, self.variables = place, self.variables | place.variables
        settings = f"""
            name = "{self.root.name}"
            [env.prod]
            savepoints = "{place.savepoints}"
            vars = {{ KAFKA_BROKERS = "{self.brokers}", TOPIC = "{self.topic.name}", LAKE = "file:{self.lake}" }}
            set = {{ "execution.checkpointing.interval" = "3 s" }}
        """
        self.write({"onceql.toml": f"{settings}\n{more}\n{place.settings}", **place.files})

    def run(self, *arguments, exits=0, stdin=None):
        with self._started(arguments, stdout=subprocess.PIPE) as process:
            printed, said = process.communicate()
        assert exits is None or process.returncode == exits, said + printed
        assert "error[internal]" not in said, said
        assert PASSWORD not in said + printed
        return SimpleNamespace(stdout=printed, output=said + printed)

    def killed_on(self, step, *arguments):
        """Runs a command that is killed as it starts that step."""
        with self._started(arguments, stdout=subprocess.DEVNULL) as process:
            said = []
            while (line := process.stderr.readline()) and not line.startswith(step):
                said.append(line)
            process.send_signal(signal.SIGKILL)
        assert line, "".join(said)

    def _started(self, arguments, stdout):
        command = [sys.executable, "-m", "onceql", "-C", self.root, *self.options, *arguments]
        return subprocess.Popen(
            command, stdout=stdout, stderr=subprocess.PIPE, text=True, env=os.environ | self.variables
        )

    def diagnosis(self):
        return " ".join(finding["message"] for finding in self.json("doctor", exits=None)["findings"])

    def reorder_aggregates(self):
        """The same results from accumulators in another order, so the state has to be rewritten."""
        is_in_order = IN_ORDER in (self.root / "totals.sql").read_text()
        self.edit("totals.sql", *(IN_ORDER, REORDERED)[:: 1 if is_in_order else -1])

    def order(self, count=5):
        numbers = range(self.sent, self.sent + count)
        self.topic.send({"id": n, "customer": n % 3, "amount": n, "note": "text"} for n in numbers)
        self.sent += count

    @contextmanager
    def ordering(self, at_a_time=5):
        """Rows arrive for as long as the block lasts."""
        done = Event()

        def keep_ordering():
            while not done.wait(2):
                self.order(at_a_time)

        self.order()
        (thread := Thread(target=keep_ordering)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def totals(self):
        spent, orders = Counter(), Counter()
        for number in range(self.sent):
            spent[number % 3] += number
            orders[number % 3] += 1
        return sorted((customer, spent[customer], orders[customer]) for customer in orders)

    def assert_exact(self):
        """Once there are a few rows more."""
        self.order()

        def compare():
            assert self._rows_in("totals") == self.totals()
            assert self._rows_in("copies") == [(number,) for number in range(self.sent)]

        eventually(compare, seconds=240, pause=1)

    def _rows_in(self, table):
        return sorted(rows_in_paimon(paimon_table_in(self.lake / "shop.db" / table)))
