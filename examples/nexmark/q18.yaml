# Follows each user's last bid on each auction.
name: q18
checkpoint: checkpoints/q18

sources:
  bid:
    file: {path: events/bid}
    schema: {auction: int64, bidder: int64, price: int64, channel: string, url: string, time: timestamp, extra: string}
    other_fields: ignore
    event_time: {column: time, delay: 4s}

operators:
  last:
    input: bid
    key: [auction, bidder]
    time: event
    handler: {builtin: dedupe}
    params:
      keep: last

sinks:
  out:
    input: last
    file: {path: out/q18}
