"""The queries of examples/nexmark in Flink SQL, on the tables of NexmarkJob.java."""

from typing import NamedTuple


class Query(NamedTuple):
    title: str
    checked_column: int
    """Its total is compared. It has the same place in the output of all three engines."""
    flink_sql: str


BID = "auction, bidder, price, ts, extra"
DAY = "DATE_FORMAT(ts, 'yyyy-MM-dd')"
MINUTE = "DATE_FORMAT(ts, 'HH:mm')"
RANGES = ["price < 10000", "price >= 10000 AND price < 1000000", "price >= 1000000"]
VALID_BIDS = "auction a JOIN bid b ON a.id = b.auction AND b.`time` BETWEEN a.`time` AND a.expires"
WINDOW = "window_start, window_end"
HOPPING_COUNTS = f"""(SELECT {WINDOW}, auction, COUNT(*) AS bids
    FROM HOP(TABLE timed_bid, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND)
    GROUP BY {WINDOW}, auction)"""


def tumbling(table: str, time: str = "ts") -> str:
    return f"TUMBLE(TABLE {table}, DESCRIPTOR({time}), INTERVAL '10' SECOND)"


def by_range(*counted: str) -> str:
    filters = ["", *(f" FILTER (WHERE {condition})" for condition in RANGES)]
    return ", ".join(f"COUNT({what}){narrowed}" for what in counted for narrowed in filters)


def first(count: int, columns: str, rows: str, key: str, order: str) -> str:
    place = f"ROW_NUMBER() OVER (PARTITION BY {key} ORDER BY {order}) AS place"
    return f"SELECT {columns} FROM (SELECT *, {place} FROM {rows}) WHERE place <= {count}"


STATISTICS = by_range("*", "DISTINCT bidder", "DISTINCT auction")
SALES = f"""(SELECT id, seller, expires, MAX(price) AS price
    FROM {VALID_BIDS} GROUP BY id, seller, expires)"""
QUERIES = {
    0: Query("Pass through", 2, f"SELECT {BID} FROM bid"),
    1: Query("Convert a currency", 2, "SELECT auction, bidder, 0.908 * price, ts, extra FROM bid"),
    2: Query("Select", 1, "SELECT auction, price FROM bid WHERE MOD(auction, 123) = 0"),
    3: Query(
        "Local sellers",
        4,
        """SELECT seller, name, city, state, a.id FROM auction a JOIN person p ON seller = p.id
           WHERE category = 10 AND state IN ('OR', 'ID', 'CA')""",
    ),
    4: Query(
        "Mean price by category",
        1,
        f"""SELECT category, AVG(CAST(price AS DOUBLE))
            FROM (SELECT category, MAX(price) AS price FROM {VALID_BIDS} GROUP BY id, category)
            GROUP BY category""",
    ),
    5: Query(
        "Hot items",
        4,
        f"""SELECT c.window_start, c.window_end, 1, auction, bids FROM {HOPPING_COUNTS} c
            JOIN (SELECT {WINDOW}, MAX(bids) AS most FROM {HOPPING_COUNTS} GROUP BY {WINDOW}) m
            ON c.window_start = m.window_start AND c.window_end = m.window_end AND bids >= most""",
    ),
    6: Query(
        "Mean price by seller",
        1,
        f"""SELECT seller, AVG(CAST(price AS DOUBLE))
            FROM ({first(10, "seller, price", SALES, "seller", "expires DESC, id DESC")})
            GROUP BY seller""",
    ),
    7: Query(
        "Highest bid",
        5,
        # This drops ties, which these events do not have.
        first(1, f"{WINDOW}, place, {BID}", tumbling("timed_bid"), WINDOW, "price DESC"),
    ),
    8: Query(
        "New sellers",
        0,
        f"""SELECT id, name, p.window_start
            FROM (SELECT id, name, {WINDOW} FROM {tumbling("timed_person")}
                  GROUP BY id, name, {WINDOW}) p
            JOIN (SELECT seller, {WINDOW} FROM {tumbling("timed_auction")}
                  GROUP BY seller, {WINDOW}) a
            ON id = seller AND p.window_start = a.window_start AND p.window_end = a.window_end""",
    ),
    9: Query(
        "Winning bids",
        12,
        first(
            1,
            """id, 1, item, description, first_bid, reserve, ts, expires, seller, category, extra,
               bidder, price, bid_time, bid_extra""",
            f"""(SELECT a.*, bidder, price, b.ts AS bid_time, b.extra AS bid_extra
                 FROM {VALID_BIDS})""",
            "id",
            "price DESC, bid_time, bidder",
        ),
    ),
    10: Query("Log to files", 2, f"SELECT {BID}, {DAY} AS dt, {MINUTE} AS hm FROM bid"),
    11: Query(
        "User sessions",
        3,
        # Flink joins rows that are exactly a gap apart, and Tailrace parts them.
        f"""SELECT bidder, {WINDOW}, COUNT(*)
            FROM SESSION(TABLE timed_bid PARTITION BY bidder, DESCRIPTOR(ts),
                         INTERVAL '9.999' SECOND)
            GROUP BY bidder, {WINDOW}""",
    ),
    12: Query(
        "Windows of the wall clock",
        3,
        f"""WITH arrived AS (SELECT bidder, PROCTIME() AS arrival FROM bid)
            SELECT bidder, {WINDOW}, COUNT(*) FROM {tumbling("arrived", "arrival")}
            GROUP BY bidder, {WINDOW}""",
    ),
    13: Query(
        "Join a side input",
        3,
        """SELECT * FROM (SELECT MOD(auction, 10000), auction, bidder, price, ts,
                              side_value(MOD(auction, 10000)) AS found
                          FROM bid)
           WHERE found IS NOT NULL""",
    ),
    14: Query(
        "Calculate",
        6,
        """SELECT auction, bidder, 0.908 * price, ts, extra,
               CASE WHEN HOUR(ts) BETWEEN 8 AND 18 THEN 'day'
                    WHEN HOUR(ts) NOT BETWEEN 7 AND 19 THEN 'night' ELSE 'other' END,
               count_of_c(extra)
           FROM bid WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000""",
    ),
    15: Query("Statistics by day", 6, f"SELECT {DAY}, {STATISTICS} FROM bid GROUP BY {DAY}"),
    16: Query(
        "Statistics by channel",
        8,
        f"SELECT channel, {DAY}, MAX({MINUTE}), {STATISTICS} FROM bid GROUP BY channel, {DAY}",
    ),
    17: Query(
        "Statistics by auction",
        9,
        f"""SELECT auction, {DAY}, {by_range("*")}, MIN(price), MAX(price), AVG(price), SUM(price)
            FROM bid GROUP BY auction, {DAY}""",
    ),
    18: Query(
        "Last bids",
        1,
        first(
            1,
            "auction, bidder, price, channel, url, ts, extra",
            "timed_bid",
            "auction, bidder",
            "ts DESC",
        ),
    ),
    19: Query(
        "Top ten bids",
        3,
        first(
            10,
            "auction, place, bidder, price, channel, url, ts, extra",
            "bid",
            "auction",
            "price DESC",
        ),
    ),
    20: Query(
        "Bids with their auction",
        2,
        """SELECT auction, bidder, price, channel, url, b.ts, b.extra, item, description, first_bid,
               reserve, expires, seller, category, a.ts AS opened, a.extra AS about
           FROM bid b JOIN auction a ON b.auction = a.id WHERE category = 10""",
    ),
    21: Query(
        "Add the channel's id",
        2,
        """SELECT * FROM (
               SELECT auction, bidder, price, channel,
                   CASE LOWER(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1'
                       WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
                       ELSE REGEXP_EXTRACT(url, '(&|^)channel_id=([^&]*)', 2) END AS channel_id
               FROM bid)
           WHERE channel_id IS NOT NULL""",
    ),
    22: Query(
        "Split URLs",
        2,
        """SELECT auction, bidder, price, channel, SPLIT_INDEX(url, '/', 3),
               SPLIT_INDEX(url, '/', 4), SPLIT_INDEX(url, '/', 5)
           FROM bid""",
    ),
}
