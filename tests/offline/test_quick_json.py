"""Whatever the quick decoder makes of a record, Flink's own makes the same."""

import random
from itertools import product

import jpype
import pytest

from onceql.flink.compiler import own_jar
from onceql.flink.jvm import java, load
from onceql.flink.session import Session
from onceql.jars.cache import JarCache

pytestmark = pytest.mark.every_flink(but=("1.17",))  # its decoder differs, so no job there gets ours

COLUMNS = {
    "b": ("BOOLEAN", ["true", "false"]),
    "t": ("TINYINT", ["0", "-0", "127", "-127"]),
    "sm": ("SMALLINT", ["32767", "-5"]),
    "i": ("INT", ["2147483647", "-12"]),
    "l": ("BIGINT", ["999999999999999999", "-3"]),
    "f": ("DOUBLE", ["0.1", "-0.0", "-0", "1e308", "9e999", "4.9E-324", "12345678901234567890123"]),
    "d": ("DECIMAL(6, 2)", ["1E+2", "0.005", "-0.005", "9999.995", "12", "1.10", "-0"]),
    "wide": ("DECIMAL(38, 10)", ["1234567890123456789012345678.0123456789", "7"]),
    "名字": (
        "STRING",
        ['""', '"plain"', '"é 中 😀"', '" {[,]} "', '"\x7f"', '"eight or more bytes é before ~ and after"'],
    ),
    "day": ("DATE", ['"2024-02-29"', '"0001-01-01"', '"1969-12-31"']),
    "ts": ("TIMESTAMP(3)", ['"2024-01-02_03:04:05"', '"1969-12-31_23:59:59.5"', '"9999-12-31_00:00:00.123456789"']),
    "ltz": ("TIMESTAMP_LTZ(3)", ['"2024-01-02_03:04:05Z"', '"1960-01-02_03:04:05.0012Z"']),
    "row": (
        "ROW<i INT, b BOOLEAN, deep ROW<s STRING, ts TIMESTAMP(3)>>",
        [
            '{"i":1,"b":true,"deep":{"s":"longer than one word","ts":"2024-01-02_03:04:05.678"}}',
            '{ "deep" : null , "l" : [1] }',
            '{"b":false,"i":null}',
        ],
    ),
    "unread": (None, ['{"a": [1, {"b": null}], "c": {}}', "[]", r'"\"\\\/\n\u00e9\ud800"', "-1.5e+3", "true"]),
}
ODD = [
    *("128", "-129", "2147483648", "9223372036854775807", "9223372036854775808", "01", "1.", ".5", "+1", "1.5", "1e2"),
    *("NaN", "tru", "truex", "nul", '"1"', '"true"', "'a'", r'"a\tb"', r'"\x"', '"a\tb"', "[1,]", '{"a"}', "[}", "{}"),
    *('{"i":1,"i":2,"b":true,"deep":null}', '{"b":{"i":3},"l":4}', '{"deep":{}}', '{"deep":{"s":1}}', '{"i":1,}', r'"eight or more \" bytes before it, and after it"'),
    *('"2024-01-02_03:60:05"', '"2024-01-02_03:04:055"', '"2024-01-023"', '"eight or more \x1f bytes before it, and after it"'),
    *('"2023-02-30"', '"0000-01-01"', '"2024-1-02"', '"2024-01-02_24:00:00"', '"2024-01-02_03:04"', '"2024-01-02_03:04:60"'),
    *('"2024-01-02_03:04:05."', '"2024-01-02_03:04:05.1234567891"', '"2024-01-02_03:04:05+01:00"', "[" * 2000 + "]" * 2000),
]  # fmt: skip


class Decoders:
    def __init__(self, iso):
        load([own_jar("json", JarCache.of_user())])
        fields = ", ".join(f"`{name}` {kind}" for name, (kind, _) in COLUMNS.items() if kind)
        parser = java("org.apache.flink.table.types.logical.utils.LogicalTypeParser")
        row = parser.parse(f"ROW<{fields}>", java("java.lang.ClassLoader").getSystemClassLoader())
        timestamps = java("org.apache.flink.formats.common.TimestampFormat").valueOf("ISO_8601" if iso else "SQL")
        self.flinks = java("org.apache.flink.formats.json.JsonParserRowDataDeserializationSchema")(
            row, java("org.apache.flink.table.runtime.typeutils.InternalTypeInfo").of(row), False, False, timestamps
        )
        self.flinks.open(None)
        self.plain = java("onceql.PlainJson")(row, iso, [])
        self.both = java("onceql.QuickDecoder")(row, iso, [], self.flinks, self.flinks)
        self.both.open(None)
        self.before_the_time = "T" if iso else " "

    def record(self, dice, odd_values=0, repeats=0):
        names = dice.sample(list(COLUMNS), dice.randint(1, len(COLUMNS))) if dice.random() < 0.5 else list(COLUMNS)
        pairs = [[name, dice.choice([*COLUMNS[name][1], "null"])] for name in names + dice.choices(names, k=repeats)]
        for pair in dice.choices(pairs, k=odd_values):
            pair[1] = dice.choice([*ODD, *dice.choice(list(COLUMNS.values()))[1]])
        space = dice.choice(["", "", " ", "\r\n\t"])
        members = ",".join(f'{space}"{name}"{space}:{space}{value}{space}' for name, value in pairs)
        return f"{space}{{{members}}}{space}".replace("_", self.before_the_time).encode()


def outcome(decoder, record):
    """Its rows, as Kafka's source asks for them."""
    try:
        rows = java("java.util.ArrayList")()
        decoder.deserialize(record, java("org.apache.flink.api.common.functions.util.ListCollector")(rows))
        return list(rows)
    except jpype.JException as failure:
        return str(failure)


def damaged(dice, record):
    at = dice.randrange(len(record))
    put = dice.choice([b"", *(bytes([each]) for each in b'\0 ",:{}[]\\-.0e\x80\xc3\xed\xff'), b"\xed\xa0\x80"])
    return dice.choice([record[:at], record[:at] + put + record[at:], record[:at] + put + record[at + 1 :]])


@pytest.fixture(scope="module", params=[False, True], ids=["sql", "iso"])
def decoders(request):
    return Decoders(request.param)


def test_it_reads_every_plain_record_itself(decoders):
    dice = random.Random(1)
    for record in (decoders.record(dice) for _ in range(2000)):
        assert decoders.plain.read(record) == decoders.flinks.deserialize(record), record


def test_any_other_gets_flinks_row_or_flinks_error(decoders):
    dice, read = random.Random(2), []
    for _ in range(4000):
        odd, twice = decoders.record(dice, odd_values=1), decoders.record(dice, repeats=2)
        for record in (odd, twice, damaged(dice, decoders.record(dice))):
            expected, ours = outcome(decoders.flinks, record), decoders.plain.read(record)
            assert ours is None or [ours] == expected, record
            assert outcome(decoders.both, record) == expected, record
            read.append(ours is not None)
    assert 0.05 < sum(read) / len(read) < 0.5
    assert outcome(decoders.both, None) == []  # a tombstone
    for array in (b'[{"i":1},{"i":2}]', b"[]", b'[{"i":1},2]'):
        assert outcome(decoders.both, array) == outcome(decoders.flinks, array)


NESTED = "a INT, b INT, r ROW<x INT, y BOOLEAN>, flag BOOLEAN, m MAP<STRING, INT>"
MEMBERS = [
    *('"a":1', '"a":2', '"a":null', '"b":3', '"b":4', r'"\u0062":5', '"other":{"a":6,"a":7}', '"flag":true'),
    *('"r":{"x":1,"y":false}', '"r":{"y":true,"y":false,"x":2}', '"r":{"z":0,"x":3}'),
    *('"flag":{"a":8}', '"r":{"x":1,"x":2,"y":true}', '"r":{"y":{"x":1},"a":9}', '"m":{"k":1,"k":2}'),
]


def decoder_of(name, **options):
    """As a table's `format` gets it."""
    load([own_jar("json", JarCache.of_user())])
    types = Session({}).catalog_manager.getDataTypeFactory()
    factory = java("org.apache.flink.table.factories.FactoryUtil").discoverFactory(
        java("java.lang.ClassLoader").getSystemClassLoader(),
        java("org.apache.flink.table.factories.DeserializationFormatFactory"),
        name,
    )
    decoding = factory.createDecodingFormat(None, java("org.apache.flink.configuration.Configuration").fromMap(options))
    context = jpype.JProxy(
        "org.apache.flink.table.connector.source.DynamicTableSource$Context",
        dict={"createTypeInformation": lambda _: java("org.apache.flink.api.common.typeinfo.Types").INT},
    )
    decoder = decoding.createRuntimeDecoder(context, types.createDataType(f"ROW<{NESTED}>"))
    decoder.open(None)
    return decoder


@pytest.mark.parametrize("skip", [(1,), (1, 2, 3, 4), (0, 3)])
def test_skipping_changes_no_other_field_of_a_record_with_repeated_keys(skip):
    flinks, ours = decoder_of("json"), decoder_of("onceql-json", skip=";".join(map(str, skip)))
    read, dice = [index for index in range(5) if index not in skip], random.Random(3)
    for members in (*product(MEMBERS, repeat=2), *(dice.choices(MEMBERS, k=dice.randint(3, 9)) for _ in range(1500))):
        record = f"{{{','.join(members)}}}".encode()
        while ours.deserialize(b'{"b":0,"a":0}').getField(skip[0]) is not None:  # until it tries the quick way again
            pass
        expected, found = flinks.deserialize(record), ours.deserialize(record)
        assert [found.getField(index) for index in read] == [expected.getField(index) for index in read], record


@pytest.mark.parametrize(("skip", "read"), [("2.0", 1), ("2.1", 0)])
def test_skipping_a_nested_field_changes_no_other(skip, read):
    def fields_read(row):
        return row.getField(0), row.getField(2) and row.getField(2).getField(read), row.getField(3)

    flinks, ours = decoder_of("json"), decoder_of("onceql-json", skip=skip)
    for members in product(MEMBERS, repeat=2):
        record = f"{{{','.join(members)}}}".encode()
        while ours.deserialize(b'{"r":{"x":0,"y":true}}').getField(2).getField(1 - read) is not None:
            pass  # until it tries the quick way again
        assert fields_read(ours.deserialize(record)) == fields_read(flinks.deserialize(record)), record


def test_its_strings_sort_as_flinks_do(decoders):
    """By their UTF-16, in which an emoji comes before a full-width letter. In UTF-8 it comes after."""
    records = [f'{{"名字":"{text}"}}'.encode() for text in ("😀", "Ａ", "a")]
    for pair in product(records, repeat=2):
        (one, other), (flinks, its_other) = (
            [read(record).getField(list(COLUMNS).index("名字")) for record in pair]
            for read in (decoders.plain.read, decoders.flinks.deserialize)
        )
        assert one.compareTo(other) == one.compareTo(its_other) == flinks.compareTo(its_other)


def test_a_bad_value_stops_a_job_only_in_a_field_that_it_reads():
    ours = decoder_of("onceql-json", skip="1")
    for record in (b'{"a":1,"b":"x"}', b'{"a":"1","b":"x"}'):
        assert ours.deserialize(record).getField(0) == 1
    assert "Failed to deserialize" in outcome(ours, b'{"a":"x","b":1}')
    nested = decoder_of("onceql-json", skip="2.0")
    for record in (b'{"r":{"x":"x","y":true}}', b'{"a":"1","r":{"x":"x","y":true}}'):
        assert nested.deserialize(record).getField(2).getField(1)
