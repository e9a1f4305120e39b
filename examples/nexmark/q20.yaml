# Adds the auction's columns to each bid in one category.
name: q20
checkpoint: checkpoints/q20

sources:
  bid:
    file: {path: events/bid}
    schema: {auction: int64, bidder: int64, price: int64, channel: string, url: string, time: timestamp, extra: string}
    other_fields: ignore
  auction:
    file: {path: events/auction}
    schema: {id: int64, item: string, description: string, first_bid: int64, reserve: int64, time: timestamp, expires: timestamp, seller: int64, category: int64, extra: string}
    other_fields: ignore

operators:
  offers:
    input: auction
    handler: {builtin: filter}
    params:
      where: category = 10
  expanded:
    input: {bid: {key: auction}, offers: {key: id}}
    handler: {builtin: join}
    params:
      columns: bid.*, offers.* EXCEPT (time, extra), offers.time AS opened, offers.extra AS about

sinks:
  out:
    input: expanded
    file: {path: out/q20}
