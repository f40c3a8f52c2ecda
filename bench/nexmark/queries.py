"""Nexmark's table, its views, and those of q0 to q22 that Flink can run. It can't run q6."""

from dataclasses import dataclass

COLUMNS = """
    event_type INT,
    person ROW<id BIGINT, name STRING, emailAddress STRING, creditCard STRING, city STRING, state STRING, `dateTime` TIMESTAMP(3), extra STRING>,
    auction ROW<id BIGINT, itemName STRING, description STRING, initialBid BIGINT, reserve BIGINT, `dateTime` TIMESTAMP(3),
        expires TIMESTAMP(3), seller BIGINT, category BIGINT, extra STRING>,
    bid ROW<auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, `dateTime` TIMESTAMP(3), extra STRING>,
    ts AS CASE event_type WHEN 0 THEN person.`dateTime` WHEN 1 THEN auction.`dateTime` ELSE bid.`dateTime` END,
    WATERMARK FOR ts AS ts - INTERVAL '4' SECOND
"""
_FIELDS = {
    "person": "id name emailAddress creditCard city state extra",
    "auction": "id itemName description initialBid reserve expires seller category extra",
    "bid": "auction bidder price channel url extra",
}
VIEWS = [
    f"CREATE TEMPORARY VIEW {kind} AS SELECT {', '.join(f'{kind}.{field}' for field in fields.split())}, ts FROM events WHERE event_type = {number}"
    for number, (kind, fields) in enumerate(_FIELDS.items())
]


@dataclass(frozen=True)
class Query:
    title: str
    sql: str
    key: str = ""  # of a result that is updated in place, with `;` between its columns


def _windows(table: str, time: str = "ts") -> str:
    return f"TABLE(TUMBLE(TABLE {table}, DESCRIPTOR({time}), INTERVAL '10' SECOND))"


def _counts(name: str, counted: str) -> str:
    """In all, and for each of three bands of prices."""
    bands = ("price < 10000", "price >= 10000 AND price < 1000000", "price >= 1000000")
    by_band = (f"COUNT({counted}) FILTER (WHERE {band}) AS {name}_{number}" for number, band in enumerate(bands))
    return ", ".join((f"COUNT({counted}) AS {name}", *by_band))


_DAY, _MINUTE = "DATE_FORMAT(ts, 'yyyy-MM-dd')", "DATE_FORMAT(ts, 'HH:mm')"
_STATISTICS = (
    f"{_counts('bids', '*')}, {_counts('bidders', 'DISTINCT bidder')}, {_counts('auctions', 'DISTINCT auction')}"
)
_VALID_BIDS = "auction a JOIN bid b ON a.id = b.auction AND b.ts BETWEEN a.ts AND a.expires"
_BIDS_BY_AUCTION = """
    SELECT auction, COUNT(*) AS bids, window_start AS since, window_end AS till
    FROM TABLE(HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND)) GROUP BY auction, window_start, window_end
"""
_CHANNEL_ID = "REGEXP_EXTRACT(url, '(&|^)channel_id=([^&]*)', 2)"
_HOT_CHANNELS = ("apple", "google", "facebook", "baidu")

QUERIES = {
    "q0": Query("pass through", "SELECT auction, bidder, price, ts, extra FROM bid"),
    "q1": Query("currency conversion", "SELECT auction, bidder, 0.908 * price AS euros, ts, extra FROM bid"),
    "q2": Query("selection", "SELECT auction, price FROM bid WHERE MOD(auction, 123) = 0"),
    "q3": Query(
        "local items",
        "SELECT p.name, p.city, p.state, a.id FROM auction a JOIN person p ON a.seller = p.id WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')",
    ),
    "q4": Query(
        "mean price by category",
        f"SELECT category, AVG(paid) AS mean FROM (SELECT a.category, MAX(b.price) AS paid FROM {_VALID_BIDS} GROUP BY a.id, a.category) GROUP BY category",
        key="category",
    ),
    "q5": Query(
        "hot items",
        f"""SELECT counted.auction, counted.bids FROM ({_BIDS_BY_AUCTION}) counted
        JOIN (SELECT MAX(bids) AS most, since, till FROM ({_BIDS_BY_AUCTION}) GROUP BY since, till) best
        ON counted.since = best.since AND counted.till = best.till AND counted.bids >= best.most""",
    ),
    "q7": Query(
        "highest bid",
        f"""SELECT b.auction, b.price, b.bidder, b.ts, b.extra FROM bid b
        JOIN (SELECT MAX(price) AS highest, window_end AS till FROM {_windows("bid")} GROUP BY window_start, window_end) best
        ON b.price = best.highest WHERE b.ts BETWEEN best.till - INTERVAL '10' SECOND AND best.till""",
    ),
    "q8": Query(
        "new sellers",
        f"""SELECT p.id, p.name, p.since
        FROM (SELECT id, name, window_start AS since, window_end AS till FROM {_windows("person")} GROUP BY id, name, window_start, window_end) p
        JOIN (SELECT seller, window_start AS since, window_end AS till FROM {_windows("auction")} GROUP BY seller, window_start, window_end) a
        ON p.id = a.seller AND p.since = a.since AND p.till = a.till""",
    ),
    "q9": Query(
        "winning bids",
        f"""SELECT id, itemName, description, initialBid, reserve, ts, expires, seller, category, extra, auction, bidder, price, bid_ts, bid_extra
        FROM (SELECT a.*, b.auction, b.bidder, b.price, b.ts AS bid_ts, b.extra AS bid_extra,
            ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.ts) AS place FROM {_VALID_BIDS}) WHERE place <= 1""",
        key="id",
    ),
    "q10": Query("log to files", f"SELECT auction, bidder, price, ts, extra, {_DAY} AS dt, {_MINUTE} AS hm FROM bid"),
    "q11": Query(
        "sessions",
        """SELECT bidder, COUNT(*) AS bids, SESSION_START(ts, INTERVAL '10' SECOND) AS since, SESSION_END(ts, INTERVAL '10' SECOND) AS till
        FROM bid GROUP BY bidder, SESSION(ts, INTERVAL '10' SECOND)""",
    ),
    "q12": Query(
        "windows of processing time",
        f"SELECT bidder, COUNT(*) AS bids, window_start, window_end FROM {_windows('clocked_bid', 'seen')} GROUP BY bidder, window_start, window_end",
    ),
    "q13": Query(
        "lookup",
        """SELECT b.auction, b.bidder, b.price, b.ts, s.label FROM clocked_bid b
        JOIN lake.nexmark.side_input FOR SYSTEM_TIME AS OF b.seen s ON MOD(b.auction, 10000) = s.id""",
    ),
    "q14": Query(
        "calculation",
        """SELECT auction, bidder, 0.908 * price AS euros,
            CASE WHEN HOUR(ts) BETWEEN 8 AND 18 THEN 'day' WHEN HOUR(ts) <= 6 OR HOUR(ts) >= 20 THEN 'night' ELSE 'twilight' END AS light,
            ts, extra, occurrences(extra, 'c') AS letters
        FROM bid WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000""",
    ),
    "q15": Query("statistics by day", f"SELECT {_DAY} AS dt, {_STATISTICS} FROM bid GROUP BY {_DAY}", key="dt"),
    "q16": Query(
        "statistics by channel",
        f"SELECT channel, {_DAY} AS dt, MAX({_MINUTE}) AS hm, {_STATISTICS} FROM bid GROUP BY channel, {_DAY}",
        key="channel;dt",
    ),
    "q17": Query(
        "statistics by auction",
        f"""SELECT auction, {_DAY} AS dt, {_counts("bids", "*")}, MIN(price) AS lowest, MAX(price) AS highest, AVG(price) AS mean, SUM(price) AS total
        FROM bid GROUP BY auction, {_DAY}""",
        key="auction;dt",
    ),
    "q18": Query(
        "last bid",
        """SELECT auction, bidder, price, channel, url, ts, extra
        FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY bidder, auction ORDER BY ts DESC) AS place FROM bid) WHERE place <= 1""",
        key="bidder;auction",
    ),
    "q19": Query(
        "ten highest bids",
        "SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC) AS place FROM bid) WHERE place <= 10",
        key="auction;place",
    ),
    "q20": Query(
        "bids with their auctions",
        """SELECT b.*, a.itemName, a.description, a.initialBid, a.reserve, a.ts AS auction_ts, a.expires, a.seller, a.category, a.extra AS auction_extra
        FROM bid b JOIN auction a ON b.auction = a.id WHERE a.category = 10""",
    ),
    "q21": Query(
        "channel ids",
        f"""SELECT auction, bidder, price, channel,
            CASE LOWER(channel) {" ".join(f"WHEN '{name}' THEN '{number}'" for number, name in enumerate(_HOT_CHANNELS))} ELSE {_CHANNEL_ID} END AS channel_id
        FROM bid WHERE {_CHANNEL_ID} IS NOT NULL OR LOWER(channel) IN {_HOT_CHANNELS}""",
    ),
    "q22": Query(
        "folders of URLs",
        f"""SELECT auction, bidder, price, channel, {", ".join(f"SPLIT_INDEX(url, '/', {part}) AS folder_{part}" for part in (3, 4, 5))} FROM bid""",
    ),
}
VIEWS.append("CREATE TEMPORARY VIEW clocked_bid AS SELECT *, PROCTIME() AS seen FROM bid")
