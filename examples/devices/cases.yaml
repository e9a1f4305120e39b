cases:
  alerts five minutes after the last ping, once:
    - clock: 2024-05-01T08:00:00Z
    - send: {pings: [{device: d1, sent_at: "2024-05-01T08:00:00Z", odometer_km: 10}]}
    - advance: 4m
    - send: {pings: [{device: d1, sent_at: "2024-05-01T08:04:00Z", odometer_km: 12}]}
    - advance: 4m59s
    - expect: {alerts: []}
    - advance: 1h
    - expect: {alerts: [{device: d1, last_heard_at: "2024-05-01T08:04:00Z"}]}

  sums up a trip whose pings come out of order:
    - send:
        pings:
          - {device: d1, sent_at: "2024-05-01T08:01:00Z", odometer_km: 11}
          - {device: d1, sent_at: "2024-05-01T08:00:00Z", odometer_km: 10}
          - {device: d1, sent_at: "2024-05-01T08:10:00Z", odometer_km: 18.5}
    - restart
    - watermark: 2024-05-01T08:24:59Z
    - expect: {trips: []}
    - watermark: 2024-05-01T08:25:00Z
    - expect: {trips: [{started_at: "2024-05-01T08:00:00Z", from_km: 10, to_km: 18.5, pings: 3}]}
    - state: {fleet.trip: [], fleet.unsorted: []}
