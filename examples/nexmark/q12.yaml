# Counts each user's bids in each ten seconds of the wall clock.
name: q12
checkpoint: checkpoints/q12

sources:
  bid:
    file: {path: events/bid}
    schema: {bidder: int64}
    other_fields: ignore

operators:
  counts:
    input: bid
    key: bidder
    time: processing
    handler: {builtin: window}
    params:
      size: 10s

sinks:
  out:
    input: counts
    file: {path: out/q12}
