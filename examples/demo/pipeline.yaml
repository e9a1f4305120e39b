# Clicks from Kafka, grouped into visits, in one table that three formats share.
name: visits
checkpoint: checkpoint
state_dir: state
batch_interval: 250ms
http: 127.0.0.1:0

sources:
  clicks:
    kafka:
      brokers: ${KAFKA_BROKERS}
      topic: clicks
    format: json
    schema:
      site: string
      visitor: int64
      time: timestamp
    event_time: {column: time, delay: 1m}

operators:
  visits:
    input: clicks
    key: [site, visitor]
    time: event
    handler: {library: libexamples.so, name: sessions}
    params: {gap: 30m}

sinks:
  lake:
    input: visits
    table:
      path: warehouse/visits
      format: hudi
      targets: [iceberg, delta]
      partition_by: [site]
      commit_interval: 1s
