# Finds the highest bids of each ten seconds.
name: q7
checkpoint: checkpoints/q7

sources:
  bid:
    file: {path: events/bid}
    schema: {auction: int64, bidder: int64, price: int64, time: timestamp, extra: string}
    other_fields: ignore
    event_time: {column: time, delay: 4s}

operators:
  winners:
    input: bid
    time: event
    handler: {builtin: top}
    params:
      size: 10s
      n: 1
      ties: keep
      order_by: price DESC
sinks:
  out:
    input: winners
    file: {path: out/q7}
