# Adds a value from a file to each bid.
name: q13
checkpoint: checkpoints/q13

sources:
  bid:
    file: {path: events/bid}
    schema: {auction: int64, bidder: int64, price: int64, time: timestamp}
    other_fields: ignore
  side:
    file: {path: events/side}
    schema: {key: int64, value: string}
    other_fields: ignore

operators:
  keyed:
    input: bid
    handler: {builtin: select}
    params:
      columns: >
        *, auction % 10000 AS key
  enriched:
    input: {keyed: {}, side: {load_first: true}}
    key: key
    handler: {builtin: enrich}
    params:
      lookup: side
      unmatched: drop

sinks:
  out:
    input: enriched
    file: {path: out/q13}
