# Follows each auction's winning bid. An auction lasts a minute at most.
name: q9
checkpoint: checkpoints/q9

sources:
  auction:
    file: {path: events/auction}
    schema: {id: int64, item: string, description: string, first_bid: int64, reserve: int64, time: timestamp, expires: timestamp, seller: int64, category: int64, extra: string}
    other_fields: ignore
    event_time: {column: time, delay: 4s}
  bid:
    file: {path: events/bid}
    schema: {auction: int64, bidder: int64, price: int64, time: timestamp, extra: string}
    other_fields: ignore
    event_time: {column: time, delay: 4s}

operators:
  valid:
    input: {auction: {key: id}, bid: {key: auction}}
    time: event
    handler: {builtin: join}
    params:
      within: 1m
      where: bid.time <= expires
      columns: auction.*, bidder, price, bid.time AS bid_time, bid.extra AS bid_extra
  winning:
    input: valid
    key: id
    handler: {builtin: top}
    params:
      n: 1
      order_by: price DESC, bid_time, bidder

sinks:
  out:
    input: winning
    file: {path: out/q9}
