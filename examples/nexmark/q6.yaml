# Gives the mean winning bid of each seller's last ten auctions. An auction lasts a minute at most.
name: q6
checkpoint: checkpoints/q6

sources:
  auction:
    file: {path: events/auction}
    schema: {id: int64, seller: int64, time: timestamp, expires: timestamp}
    other_fields: ignore
    event_time: {column: time, delay: 4s}
  bid:
    file: {path: events/bid}
    schema: {auction: int64, price: int64, time: timestamp}
    other_fields: ignore
    event_time: {column: time, delay: 4s}

operators:
  valid:
    input: {auction: {key: id}, bid: {key: auction}}
    time: event
    handler: {builtin: join}
    params:
      where: bid.time <= expires
      columns: seller, expires, price
      within: 1m
    event_time: {column: expires}
  winners:
    input: valid
    key: id
    time: event
    handler: {builtin: top}
    params:
      size: 1s
      n: 1
      order_by: price DESC
  means:
    input: winners
    key: seller
    handler: {python: last_ten.py, name: LastTen}

sinks:
  out:
    input: means
    file: {path: out/q6}
