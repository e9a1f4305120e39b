# Credits each click to the views that came before it, and ranks each hour's campaigns. It needs no code.
name: attribution
checkpoint: checkpoint

sources:
  views:
    kafka: {brokers: "localhost:9092", topic: ad-views}
    schema: {ad: string, user: string, campaign: string, at: timestamp}
    event_time: {column: at, delay: 1m}
  clicks:
    kafka: {brokers: "localhost:9092", topic: ad-clicks}
    schema: {ad: string, user: string, at: timestamp}
    event_time: {column: at, delay: 1m}

operators:
  credited:
    input: {views: {}, clicks: {}}
    key: [ad, user]
    time: event
    handler: {builtin: join}
    params:
      within: 30m
      columns: campaign, clicks.at, date_diff('second', views.at, clicks.at) AS seconds
    event_time: {column: at}
  hourly:
    input: credited
    key: campaign
    time: event
    handler: {builtin: window}
    params:
      size: 1h
      aggregate:
        - count(*) AS credits
        - count(DISTINCT user) AS users
        - approx_percentile(seconds, 0.95) AS p95_seconds
    event_time: {column: window_time}
  best:
    input: hourly
    time: event
    handler: {builtin: top}
    params: {size: 1h, n: 10, order_by: "users DESC, campaign", columns: "campaign, users"}

sinks:
  report:
    input: hourly
    table: {path: warehouse/hourly, format: iceberg, targets: [delta, hudi]}
  top_ten:
    input: best
    table: {path: warehouse/top_ten, format: iceberg, targets: [delta, hudi]}
