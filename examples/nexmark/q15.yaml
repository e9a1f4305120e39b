# Counts each day's bids, bidders and auctions, by range of prices.
name: q15
checkpoint: checkpoints/q15

sources:
  bid:
    file: {path: events/bid}
    schema: {auction: int64, bidder: int64, price: int64, time: timestamp}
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
    key: day
    handler: {builtin: aggregate}
    params:
      aggregate: >
        count(*) AS bids,
        count(*) FILTER (WHERE price < 10000) AS cheap_bids,
        count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
        count(*) FILTER (WHERE price >= 1000000) AS dear_bids,
        count(DISTINCT bidder) AS bidders,
        count(DISTINCT bidder) FILTER (WHERE price < 10000) AS cheap_bidders,
        count(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bidders,
        count(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS dear_bidders,
        count(DISTINCT auction) AS auctions,
        count(DISTINCT auction) FILTER (WHERE price < 10000) AS cheap_auctions,
        count(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_auctions,
        count(DISTINCT auction) FILTER (WHERE price >= 1000000) AS dear_auctions

sinks:
  out:
    input: report
    file: {path: out/q15}
