# One handler on both clocks: alerts for devices that fall silent, and a summary of each trip.
name: fleet
checkpoint: checkpoint

sources:
  pings:
    kafka: {brokers: "localhost:9092", topic: pings}
    schema: {device: string, sent_at: timestamp, odometer_km: {type: double, required: true}}
    # Without the last setting, the last trip of the day would wait for the next morning's first ping.
    event_time: {column: sent_at, delay: 2m, advance_when_idle: true}

operators:
  fleet:
    input: pings
    key: device
    time: event
    handler: {library: libexamples.so, name: devices}
    params: {silent_after: 5m, trip_gap: 15m}

sinks:
  alerts:
    input: fleet.silent
    kafka: {brokers: "localhost:9092", topic: silent-devices, key: device}
  trips:
    input: fleet.trips
    table: {path: warehouse/trips, format: delta, targets: [iceberg, hudi]}
