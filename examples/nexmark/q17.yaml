# Sums up each day's bids on each auction.
name: q17
checkpoint: checkpoints/q17

sources:
  bid:
    file: {path: events/bid}
    schema: {auction: int64, price: int64, time: timestamp}
    other_fields: ignore

operators:
  dated:
    input: bid
    handler: {builtin: select}
    params:
      columns: >
        * EXCEPT (time), strftime(time, '%Y-%m-%d') AS day
  report:
    input: dated
    key: [auction, day]
    handler: {builtin: aggregate}
    params:
      aggregate: >
        count(*) AS bids,
        count(*) FILTER (WHERE price < 10000) AS cheap_bids,
        count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
        count(*) FILTER (WHERE price >= 1000000) AS dear_bids,
        min(price), max(price), mean(price), sum(price)

sinks:
  out:
    input: report
    file: {path: out/q17}
