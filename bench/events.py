"""Topics of orders, filled with the same records in every run."""

from bench.servers import Servers

NARROW = {
    "id BIGINT": "n",
    "customer BIGINT": "MOD(n * 7919, {keys})",
    "product BIGINT": "MOD(n * 104729, 1009)",
    "amount DECIMAL(10, 2)": "CAST(MOD(n * 31, 99991) / 100.0 AS DECIMAL(10, 2))",
    "status STRING": "CASE MOD(n, 3) WHEN 0 THEN 'placed' WHEN 1 THEN 'paid' ELSE 'shipped' END",
    "ts TIMESTAMP(3)": "CAST(TO_TIMESTAMP_LTZ(1900000000000 + n, 3) AS TIMESTAMP(3))",
}
WIDE = NARROW | {
    f"extra{index} {column.partition(' ')[2]}": value for index, (column, value) in enumerate([*NARROW.items()] * 4)
}


def filled(servers: Servers, topic: str, columns: dict[str, str], records: int, keys: int) -> None:
    def numbers(name: str, count: int) -> str:
        return (
            f"CREATE TABLE {name} (d BIGINT) WITH ('connector' = 'datagen', 'number-of-rows' = '{count}', "
            f"'rows-per-second' = '1000000', 'fields.d.kind' = 'sequence', 'fields.d.start' = '0', 'fields.d.end' = '{count - 1}')"
        )

    values = ", ".join(columns.values()).format(keys=keys)
    quickly = ", 'properties.batch.size' = '500000', 'properties.linger.ms' = '50'"
    servers.batch(
        numbers("thousands", records // 1000),
        f"CREATE TABLE topic ({', '.join(columns)}) {servers.topic(topic, quickly)}",
        f"INSERT INTO topic SELECT {values} FROM (SELECT d * 1000 + u AS n FROM thousands, "
        f"UNNEST(ARRAY[{', '.join(map(str, range(1000)))}]) AS units(u))",
    )


def require_equal(servers: Servers, one: str, other: str) -> None:
    [apart] = servers.batch(
        f"SELECT COUNT(*) FROM ((TABLE {one} EXCEPT TABLE {other}) UNION ALL (TABLE {other} EXCEPT TABLE {one}))"
    )
    assert apart == "+I[0]", f"{one} and {other} differ in {apart} rows"
    assert servers.batch(f"SELECT * FROM {one} LIMIT 1")
