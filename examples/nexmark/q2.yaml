# Finds the bids on some auctions.
name: q2
checkpoint: checkpoints/q2

sources:
  bid:
    file: {path: events/bid}
    schema: {auction: int64, price: int64}
    other_fields: ignore

operators:
  chosen:
    input: bid
    handler: {builtin: filter}
    params:
      where: auction % 123 = 0

sinks:
  out:
    input: chosen
    file: {path: out/q2}
