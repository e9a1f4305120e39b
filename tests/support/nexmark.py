"""DuckDB's answers to the queries of examples/nexmark."""

import duckdb

from tests.support.paths import ROOT

EXAMPLES = ROOT / "examples/nexmark"
BID = "auction, bidder, price, time, extra"
WINNERS = """(select id, category, seller, expires, max(price) as price from auction join bid
    on id = auction and bid.time between auction.time and expires group by all)"""
RANGES = ["true", "price < 10000", "price between 10000 and 999999", "price >= 1000000"]
DAY = "time::date::text"


def by_range(*counted):
    return ", ".join(f"count({what}) filter ({where})" for what in counted for where in RANGES)


def ten_seconds(time):
    return f"time_bucket(interval 10 second, {time})"


STATISTICS = by_range("*", "distinct bidder", "distinct auction")
ANSWERS = {
    0: f"select {BID} from bid",
    1: f"select * replace (0.908 * price as price) from (select {BID} from bid)",
    2: "select auction, price from bid where auction % 123 = 0",
    3: """select seller, name, city, state, auction.id
          from auction join person on seller = person.id
          where category = 10 and state in ('OR', 'ID', 'CA')""",
    4: f"select category, avg(price) from {WINNERS} group by all",
    5: """select ends - interval 2 second, ends, 1, auction, bids
          from (select time_bucket(interval 2 second, time) + to_seconds(later) as ends, auction,
                    count(*) as bids
                from bid, range(2, 12, 2) as steps(later) group by ends, auction)
          qualify bids = max(bids) over (partition by ends)""",
    6: f"""select seller, avg(price) from (from {WINNERS}
               qualify row_number() over (partition by seller order by expires desc, id desc) <= 10)
           group by all""",
    7: f"""select {ten_seconds("time")} as start, start + interval 10 second, 1, {BID} from bid
           qualify price = max(price) over (partition by start)""",
    8: f"""select id, name, {ten_seconds("time")} from person semi join auction
           on seller = person.id
           and {ten_seconds("person.time")} = {ten_seconds("auction.time")}""",
    9: """select id, 1, item, description, first_bid, reserve, auction.time, expires, seller,
              category, auction.extra, bidder, price, bid.time, bid.extra
          from auction join bid on id = auction and bid.time between auction.time and expires
          qualify row_number() over (partition by id order by price desc, bid.time, bidder) = 1""",
    10: f"select {BID}, {DAY}, strftime(time, '%H:%M') from bid",
    11: """select bidder, min(time), max(time) + interval 10 second, count(*)
           from (select *, count(*) filter (pause >= interval 10 second)
                     over (partition by bidder order by time) as session
                 from (select *, time - lag(time) over (partition by bidder order by time) as pause
                       from bid))
           group by bidder, session""",
    13: """select key, auction, bidder, price, time, value
           from bid join side on key = auction % 10000""",
    14: """select auction, bidder, 0.908 * price, time, extra,
               case when hour(time) between 8 and 18 then 'day'
                    when hour(time) <= 6 or hour(time) >= 20 then 'night' else 'other' end,
               len(regexp_extract_all(extra, 'c'))
           from bid where 0.908 * price > 1000000 and 0.908 * price < 50000000""",
    15: f"select {DAY}, {STATISTICS} from bid group by all",
    16: f"select channel, {DAY}, strftime(max(time), '%H:%M'), {STATISTICS} from bid group by all",
    17: f"""select auction, {DAY}, {by_range("*")}, min(price), max(price), avg(price), sum(price)
            from bid group by all""",
    18: """select auction, bidder, price, channel, url, time, extra from bid qualify row_number()
               over (partition by auction, bidder order by time desc, rowid desc) = 1""",
    19: """select auction, row_number() over (partition by auction order by price desc, rowid) as r,
               bidder, price, channel, url, time, extra from bid qualify r <= 10""",
    20: """select auction, bidder, price, channel, url, bid.time, bid.extra, item, description,
               first_bid, reserve, expires, seller, category, auction.time, auction.extra
           from bid join auction on id = auction where category = 10""",
    21: r"""select auction, bidder, price, channel, coalesce(
                (list_position(['Apple', 'Google', 'Facebook', 'Baidu'], channel) - 1)::text,
                nullif(split_part(url, 'channel_id=', 2), '')) as id
            from bid where id is not null""",
    22: """select auction, bidder, price, channel, parts[4], parts[5], parts[6]
           from (select *, string_split(url, '/') as parts from bid)""",
}
# These emit changes, of which a key's last counts. The key is their first columns.
KEY_WIDTHS = {4: 1, 6: 1, 9: 1, 15: 1, 16: 2, 17: 2, 18: 2, 19: 2}


def database_of(folder):
    database = duckdb.connect()
    database.execute("set enable_progress_bar = false")
    for name in ("person", "auction", "bid", "side"):
        times = {"side": [], "auction": ["time", "expires"]}.get(name, ["time"])
        converted = ", ".join(f"epoch_ms({time}) as {time}" for time in times)
        columns = f"* replace ({converted})" if times else "*"
        if any(file.stat().st_size for file in (folder / name).iterdir()):
            files = folder / name / "*.jsonl"
            database.execute(f"create table {name} as select {columns} from '{files}'")
    return database
