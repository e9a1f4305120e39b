# Alerts when a card spends more than its limit within ten minutes, and keeps every verdict.
name: card-velocity
checkpoint: checkpoint

sources:
  payments:
    kafka: {brokers: "localhost:9092", topic: payments}
    schema:
      card: {type: string, required: true}
      payment_id: string
      amount: {type: "decimal(12,2)", required: true}
      paid_at: timestamp
    event_time: {column: paid_at, delay: 30s}
  limits:                       # A compacted topic: the card is the key, and a deletion ends its limit.
    kafka: {brokers: "localhost:9092", topic: card-limits, tombstones: deliver}
    schema:
      card: {type: string, from: key}
      limit: {type: "decimal(12,2)", required: true}

operators:
  velocity:
    input:
      payments: {key: card}
      limits: {key: card, load_first: true}
    time: event
    handler: {python: velocity.py, name: Velocity}
    params: {span: 10m, default_limit: 1000}

sinks:
  alerts:
    input: velocity.alerts
    kafka: {brokers: "localhost:9092", topic: card-alerts, key: card, delivery: exactly-once}
  audit:
    input: velocity
    table: {path: warehouse/card_audit, format: iceberg, targets: [delta, hudi], partition_by: [{day: paid_at}]}
  late:
    input: payments.late
    file: {path: late-payments}
