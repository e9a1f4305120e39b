# Finds the highest bids of each ten seconds.
name: q7
checkpoint: checkpoints/q7

sources:
  bid:
    file: {path: events/bid.jsonl}
    schema: {auction: int64, bidder: int64, price: int64, time: timestamp, extra: string}
    other_fields: ignore
    event_time: {column: time, delay: 4s}

operators:
  highest:
    input: bid
    time: event
    handler: {builtin: window}
    params:
      size: 10s
      aggregate: max(price)
    event_time: {column: window_time}
  winners:
    input: {bid: {key: price}, highest: {key: max_price}}
    time: event
    handler: {builtin: join}
    params:
      within: 10s
      where: time >= window_start
      columns: bid.*

sinks:
  out:
    input: winners
    file: {path: out/q7}
