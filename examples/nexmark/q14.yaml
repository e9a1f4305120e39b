# Computes more columns for the bids within a range of prices.
name: q14
checkpoint: checkpoints/q14

sources:
  bid:
    file: {path: events/bid}
    schema: {auction: int64, bidder: int64, price: int64, time: timestamp, extra: string}
    other_fields: ignore

operators:
  computed:
    input: bid
    handler: {builtin: select}
    params:
      where: 0.908 * price > 1000000 AND 0.908 * price < 50000000
      columns: >
        auction, bidder, 0.908 * price AS price, time, extra,
        CASE WHEN hour(time) BETWEEN 8 AND 18 THEN 'day'
             WHEN hour(time) NOT BETWEEN 7 AND 19 THEN 'night' ELSE 'other' END AS part_of_day,
        length(extra) - length(replace(extra, 'c', '')) AS letters

sinks:
  out:
    input: computed
    file: {path: out/q14}
