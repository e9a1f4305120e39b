# Passes each bid on.
name: q0
checkpoint: checkpoints/q0

sources:
  bid:
    file: {path: events/bid}
    schema: {auction: int64, bidder: int64, price: int64, time: timestamp, extra: string}
    other_fields: ignore

sinks:
  out:
    input: bid
    file: {path: out/q0}
