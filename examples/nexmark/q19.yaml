# Follows each auction's ten highest bids.
name: q19
checkpoint: checkpoints/q19

sources:
  bid:
    file: {path: events/bid}
    schema: {auction: int64, bidder: int64, price: int64, channel: string, url: string, time: timestamp, extra: string}
    other_fields: ignore

operators:
  highest:
    input: bid
    key: auction
    handler: {builtin: top}
    params:
      n: 10
      order_by: price DESC

sinks:
  out:
    input: highest
    file: {path: out/q19}
