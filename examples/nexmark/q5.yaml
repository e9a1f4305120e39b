# Finds the auctions with the most bids in the last ten seconds, every two seconds.
name: q5
checkpoint: checkpoints/q5

sources:
  bid:
    file: {path: events/bid}
    schema: {auction: int64, time: timestamp}
    other_fields: ignore
    event_time: {column: time, delay: 4s}

operators:
  counts:
    input: bid
    key: auction
    time: event
    handler: {builtin: window}
    params:
      size: 10s
      slide: 2s
    event_time: {column: window_time}
  hot:
    input: counts
    time: event
    handler: {builtin: top}
    params:
      size: 2s
      n: 1
      ties: keep
      order_by: count DESC
      columns: auction, count
sinks:
  out:
    input: hot
    file: {path: out/q5}
