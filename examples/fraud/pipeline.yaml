# Asks a service about each payment's merchant, scores it with a model, and judges it by rules that change.
name: fraud
checkpoint: checkpoint

sources:
  payments:
    kafka: {brokers: "localhost:9092", topic: payments}
    schema:
      payment_id: {type: string, required: true}
      card: {type: string, required: true}
      merchant: {type: string, required: true}
      country: {type: string, required: true}
      amount: {type: double, required: true}
    partitioned_by: card
  rules:                        # A compacted topic: the country is the key, and a deletion ends its rule.
    kafka: {brokers: "localhost:9092", topic: fraud-rules, tombstones: deliver}
    schema:
      country: {type: string, from: key}
      threshold: {type: double, required: true}

operators:
  looked_up:
    input: payments
    handler: {python: fraud.py, name: LookUp}
    params: {service: "localhost:8080"}
    async: {concurrency: 32, timeout: 2s}
    retry: {attempts: 20, max_delay: 5s}
  scored:
    input: looked_up
    handler: {python: fraud.py, name: Score}
  judged:
    input:
      scored: {key: card}
      rules: {broadcast: true, load_first: true}
    handler: {python: fraud.py, name: Judge}
    params: {default_threshold: 0.8}

sinks:
  verdicts:
    input: judged
    table: {path: warehouse/verdicts, format: iceberg, targets: [delta, hudi]}
  failed:
    input: [looked_up.failed, scored.failed, judged.failed]
    file: {path: failed-payments}
