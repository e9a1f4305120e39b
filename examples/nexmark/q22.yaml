# Adds the folders of each bid's URL.
name: q22
checkpoint: checkpoints/q22

sources:
  bid:
    file: {path: events/bid}
    schema: {auction: int64, bidder: int64, price: int64, channel: string, url: string}
    other_fields: ignore

operators:
  folders:
    input: bid
    handler: {builtin: select}
    params:
      columns: >
        * EXCEPT (url), split_part(url, '/', 4) AS first, split_part(url, '/', 5) AS second,
        split_part(url, '/', 6) AS third

sinks:
  out:
    input: folders
    file: {path: out/q22}
