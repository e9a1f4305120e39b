# Finds the people who joined and opened an auction within the same ten seconds.
name: q8
checkpoint: checkpoints/q8

sources:
  person:
    file: {path: events/person}
    schema: {id: int64, name: string, time: timestamp}
    other_fields: ignore
    event_time: {column: time, delay: 4s}
  auction:
    file: {path: events/auction}
    schema: {seller: int64, time: timestamp}
    other_fields: ignore
    event_time: {column: time, delay: 4s}

operators:
  joined:
    input: person
    key: id
    time: event
    handler: {builtin: window}
    params:
      size: 10s
      aggregate: max(name) AS name
    event_time: {column: window_time}
  selling:
    input: auction
    key: seller
    time: event
    handler: {builtin: window}
    params:
      size: 10s
    event_time: {column: window_time}
  both:
    input: {joined: {key: id}, selling: {key: seller}}
    time: event
    handler: {builtin: join}
    params:
      within: 0s
      columns: name, joined.window_start

sinks:
  out:
    input: both
    file: {path: out/q8}
