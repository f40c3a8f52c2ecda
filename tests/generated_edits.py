"""Seeded random jobs, each with a random edit. Some edits keep the meaning and some don't: the verdict must tell."""

import random
from dataclasses import dataclass, replace

from edits import Case

# Each gives `k1`, `k2`, `x` and `y`, in two spellings. All but the first two send updates, and the last deletes.
_SOURCES = [
    ("SELECT user_id k1, status k2, order_id x, product_id y FROM orders",) * 2,
    (
        "SELECT o.user_id k1, u.city k2, o.order_id x, CAST(u.tier AS BIGINT) y FROM orders o JOIN users u ON o.user_id = u.user_id",
        "SELECT o.user_id k1, u.city k2, o.order_id x, CAST(u.tier AS BIGINT) y FROM users u JOIN orders o ON u.user_id = o.user_id",
    ),
    ("SELECT CAST(tier AS BIGINT) k1, city k2, user_id x, CAST(tier AS BIGINT) y FROM accounts",) * 2,
    (
        "SELECT o.user_id k1, o.status k2, o.order_id x, CAST(a.tier AS BIGINT) y FROM orders o LEFT JOIN accounts a ON o.user_id = a.user_id",
        "SELECT o.user_id k1, o.status k2, o.order_id x, CAST(a.tier AS BIGINT) y FROM accounts a RIGHT JOIN orders o ON o.user_id = a.user_id",
    ),
    (
        "SELECT product_id k1, status k2, order_id x, user_id y FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY user_id, status ORDER BY ts DESC) r FROM orders) WHERE r = 1",
        "SELECT product_id k1, status k2, order_id x, user_id y FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY status, user_id ORDER BY ts DESC) r FROM orders) WHERE r = 1",
    ),
    (
        "SELECT user_id k1, status k2, COUNT(*) x, SUM(order_id) y FROM orders GROUP BY user_id, status, product_id HAVING COUNT(*) < 3",
        "SELECT user_id k1, status k2, SUM(1 + 0 * order_id) x, SUM(order_id) y FROM orders GROUP BY product_id, status, user_id HAVING 3 > COUNT(*)",
    ),
]
_AGGREGATES = [
    "SUM(x)",
    "SUM(y)",
    "COUNT(*)",
    "COUNT(y)",
    "MIN(x)",
    "MAX(y)",
    "AVG(x)",
    "COUNT(DISTINCT y)",
    "SUM(DISTINCT x)",
    "SUM(x) FILTER (WHERE y > 1)",
]
_FILTERS = ["x > 1", "y <> 2", "x + y < 40"]
_SETTINGS = [
    {"parallelism.default": "2"},
    {"state.backend.type": "rocksdb"},
    {
        "table.exec.mini-batch.enabled": "true",
        "table.exec.mini-batch.allow-latency": "200 ms",
        "table.exec.mini-batch.size": "50",
    },
]


@dataclass(frozen=True)
class _Job:
    source: str
    filters: tuple
    keys: tuple
    aggregates: tuple  # of (sink column, call), in the order of the query

    @property
    def sink(self):
        keys = sorted(self.keys)
        columns = [f"{key} {'STRING' if key == 'k2' else 'BIGINT'}" for key in keys]
        return ", ".join(
            [
                *columns,
                *(f"{name} BIGINT" for name, _ in sorted(self.aggregates)),
                f"PRIMARY KEY ({', '.join(keys)}) NOT ENFORCED",
            ]
        )

    @property
    def query(self):
        inner = ", ".join([*self.keys, *(f"{call} AS {name}" for name, call in self.aggregates)])
        outer = ", ".join([*sorted(self.keys), *sorted(name for name, _ in self.aggregates)])
        where = f"WHERE {' AND '.join(self.filters)}" if self.filters else ""
        return f"SELECT {outer} FROM (SELECT {inner} FROM ({self.source}) {where} GROUP BY {', '.join(self.keys)})"


def generated_case(number):
    seed = random.Random(number)

    def shuffled(items):
        return tuple(seed.sample(items, len(items)))

    source, respelt = shuffled(seed.choice(_SOURCES))
    calls = seed.sample(_AGGREGATES, seed.randint(2, 4))
    before = _Job(
        source,
        tuple(seed.sample(_FILTERS, seed.randint(0, 2))),
        shuffled(seed.choice([["k1"], ["k2"], ["k1", "k2"], ["k1", "k2"]])),
        tuple((f"a{index}", call) for index, call in enumerate(calls)),
    )
    edits = [
        lambda job: replace(job, aggregates=shuffled(job.aggregates)),
        lambda job: replace(job, aggregates=job.aggregates[1:]),
        lambda job: replace(job, keys=job.keys[::-1], filters=job.filters[::-1]),
        lambda job: replace(job, source=respelt),
    ] * 2 + [
        lambda job: replace(job, filters=(*job.filters, seed.choice(_FILTERS))),
        lambda job: replace(job, aggregates=(*job.aggregates, ("a9", seed.choice(_AGGREGATES)))),
        lambda job: replace(
            job,
            aggregates=tuple(
                zip((name for name, _ in job.aggregates), shuffled([c for _, c in job.aggregates]), strict=True)
            ),
        ),
    ]
    after = before
    for edit in seed.sample(edits, 2):
        after = edit(after) if edit(after).aggregates else after
    untuned = [{"onceql.tuning": "off"} if number >> bit & 1 else {} for bit in range(2)]  # before, and after
    settings = [seed.choice([{}, {}, *_SETTINGS]) | each for each in untuned]
    return Case(f"generated-{number}", "", before.sink, before.query, after.query, after.sink, False, *settings)
