cases:
  credits a click within half an hour, even if it arrives first:
    - send:
        clicks:
          - {ad: a1, user: u1, at: "2024-05-01T10:10:00Z"}
          - {ad: a1, user: u2, at: "2024-05-01T10:31:00Z"}
    - send:
        views:
          - {ad: a1, user: u1, campaign: spring, at: "2024-05-01T10:00:00Z"}
          - {ad: a1, user: u2, campaign: spring, at: "2024-05-01T10:00:00Z"}
    - watermark: "2024-05-01T12:00:00Z"
    - expect:
        report: [{campaign: spring, credits: 1, users: 1}]
        top_ten: [{rank: 1, campaign: spring}]

  counts a user once across a restart:
    - send:
        views: [{ad: a1, user: u1, campaign: spring, at: "2024-05-01T10:00:00Z"}]
        clicks: [{ad: a1, user: u1, at: "2024-05-01T10:01:00Z"}]
    - restart
    - send: {clicks: [{ad: a1, user: u1, at: "2024-05-01T10:02:00Z"}]}
    - watermark: "2024-05-01T12:00:00Z"
    - expect: {report: [{credits: 2, users: 1}]}
