# Converts each bid from dollars to euros.
name: q1
checkpoint: checkpoints/q1

sources:
  bid:
    file: {path: events/bid}
    schema: {auction: int64, bidder: int64, price: int64, time: timestamp, extra: string}
    other_fields: ignore

operators:
  euros:
    input: bid
    handler: {builtin: select}
    params:
      columns: auction, bidder, 0.908 * price AS price, time, extra

sinks:
  out:
    input: euros
    file: {path: out/q1}
