# A broker with made-up payments, a pipeline, and its monitoring, for trying Tailrace out.
name: tailrace
services:
  kafka:
    image: apache/kafka:4.2.0
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --create --if-not-exists --topic payments --partitions 4
      interval: 15s
      retries: 20

  payments:
    image: apache/kafka:4.2.0
    depends_on: {kafka: {condition: service_healthy}}
    entrypoint: [bash, -c]
    command:
      - |
        while sleep 0.01; do echo "{\"user\": \"u$$((RANDOM % 500))\", \"amount\": $$((RANDOM % 100))}"; done |
          /opt/kafka/bin/kafka-console-producer.sh --bootstrap-server kafka:9092 --topic payments

  tailrace:
    build: {context: ../.., dockerfile: deploy/container/Dockerfile}
    depends_on: {kafka: {condition: service_healthy}}
    environment:
      KAFKA_BROKERS: kafka:9092
      TAILRACE_TOKEN: ${TAILRACE_TOKEN:?set it to 16 or more characters, for the status page}
    volumes:
      - ./pipeline.yaml:/etc/tailrace/pipeline.yaml:ro
      - tailrace:/var/lib/tailrace
    ports: ["127.0.0.1:9464:9464"]
    mem_limit: 1g
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 90s
    restart: on-failure

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../monitoring/alerts.yaml:/etc/monitoring/alerts.yaml:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/tailrace.json
    volumes:
      - ./grafana-datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ../monitoring/dashboard.json:/etc/dashboards/tailrace.json:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  kafka:
  tailrace:
