# Logs each bid to a table that has a folder for each minute.
name: q10
checkpoint: checkpoints/q10

sources:
  bid:
    file: {path: events/bid}
    schema: {auction: int64, bidder: int64, price: int64, time: timestamp, extra: string}
    other_fields: ignore

operators:
  dated:
    input: bid
    handler: {builtin: select}
    params:
      columns: >
        *, strftime(time, '%Y-%m-%d') AS day, strftime(time, '%H:%M') AS minute

sinks:
  out:
    input: dated
    table: {path: out/q10, format: delta, partition_by: [day, minute]}
