#!/usr/bin/env bash
# Runs one Apache Kafka broker (KRaft) on 127.0.0.1 until it is signalled.
# Usage: run.sh JAVA JARS PORT CONTROLLER_PORT
#
# SIGUSR1 kills the broker outright, and starts it again on the same data. SIGUSR2 does so after an
# orderly shutdown. TAILRACE_KAFKA_SETTINGS may hold more properties, which overrule those below. In
# them, @LISTENERS@ stands for the usual listeners.
set -euo pipefail

java=$1 jars=$2 port=$3 controller_port=$4
data=$(mktemp -d -t tailrace-kafka.XXXXXX)
broker=

kill_broker() {
  if [[ -n $broker ]]; then
    kill -KILL "$broker" 2>/dev/null || true
    wait "$broker" 2>/dev/null || true
  fi
}

finish() {
  # The data is thrown away, so an orderly shutdown would only cost time.
  kill_broker
  rm -rf "$data"
}
trap finish EXIT
trap 'exit 0' INT TERM

listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$controller_port
settings=${TAILRACE_KAFKA_SETTINGS:-}
cat >"$data/server.properties" <<PROPERTIES
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:$controller_port
controller.listener.names=CONTROLLER
listeners=$listeners
advertised.listeners=PLAINTEXT://127.0.0.1:$port
log.dirs=$data/log
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
group.initial.rebalance.delay.ms=0
${settings//@LISTENERS@/$listeners}
PROPERTIES

jvm=("$java" -Xmx1g -cp "$jars/*${TAILRACE_KAFKA_CLASSES:+:$TAILRACE_KAFKA_CLASSES}" -Dorg.slf4j.simpleLogger.defaultLogLevel=warn)
"${jvm[@]}" kafka.tools.StorageTool format --cluster-id tailrace-dev-cluster00 \
  --config "$data/server.properties" >&2
echo "Kafka is starting on 127.0.0.1:$port. Press Ctrl-C to stop it and delete its data." >&2
trap 'again=true' USR1
trap 'again=true; kill "$broker"; wait "$broker" || true' USR2
again=true
while $again; do
  again=false
  kill_broker
  # The broker dies with this script, even if that is killed outright.
  setpriv --pdeathsig KILL "${jvm[@]}" kafka.Kafka "$data/server.properties" &
  broker=$!
  wait "$broker" || $again
done
