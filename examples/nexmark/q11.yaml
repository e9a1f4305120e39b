# Counts the bids of each user's sessions.
name: q11
checkpoint: checkpoints/q11

sources:
  bid:
    file: {path: events/bid}
    schema: {bidder: int64, time: timestamp}
    other_fields: ignore
    event_time: {column: time, delay: 4s}

operators:
  sessions:
    input: bid
    key: bidder
    time: event
    handler: {builtin: window}
    params:
      gap: 10s

sinks:
  out:
    input: sessions
    file: {path: out/q11}
