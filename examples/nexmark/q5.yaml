# Finds the auctions with the most bids in the last ten seconds, every two seconds.
name: q5
checkpoint: checkpoints/q5

sources:
  bid:
    file: {path: events/bid.jsonl}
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
  most:
    input: counts
    time: event
    handler: {builtin: window}
    params:
      size: 2s
      aggregate: max(count)
    event_time: {column: window_time}
  hot:
    input: {counts: {key: window_end}, most: {key: window_end}}
    time: event
    handler: {builtin: join}
    params:
      within: 0s
      where: count = max_count
      columns: auction, count

sinks:
  out:
    input: hot
    file: {path: out/q5}
