# Adds the channel's id to each bid that has one.
name: q21
checkpoint: checkpoints/q21

sources:
  bid:
    file: {path: events/bid}
    schema: {auction: int64, bidder: int64, price: int64, channel: string, url: string}
    other_fields: ignore

operators:
  named:
    input: bid
    handler: {builtin: select}
    params:
      columns: >
        * EXCEPT (url),
        CASE lower(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2'
             WHEN 'baidu' THEN '3' ELSE regexp_extract(url, '(&|^)channel_id=([^&]*)', 2) END AS channel_id
  known:
    input: named
    handler: {builtin: filter}
    params:
      where: channel_id IS NOT NULL

sinks:
  out:
    input: known
    file: {path: out/q21}
