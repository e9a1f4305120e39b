# Order events, each once, in a table partitioned by day. It needs no code.
name: orders
checkpoint: checkpoint

sources:
  events:
    kafka: {brokers: "localhost:9092", topic: order-events}
    schema:
      event_id: string
      order_id: string
      status: string
      price: "decimal(10,2)"
      quantity: int32
      occurred_at: {type: timestamp, required: true}

operators:
  unique:
    input: events
    key: event_id
    handler: {builtin: dedupe}
    params: {within: 7d}
  priced:
    input: unique
    handler: {builtin: select}
    params:
      columns: [event_id, order_id, lower(status) AS status, price * quantity AS total, occurred_at]
      where: order_id NOT LIKE 'test-%'

sinks:
  lake:
    input: priced
    table:
      path: warehouse/orders
      format: delta
      targets: [iceberg, hudi]
      partition_by: [{day: occurred_at, as: day}]
  bad:
    input: events.rejected
    file: {path: rejected}
