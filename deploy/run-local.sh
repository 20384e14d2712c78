#!/bin/sh
# Runs an aggregator with the sample fleet and an exporter for this host, until interrupted.
set -eu
bin=${1:?usage: run-local.sh FOLDER_WITH_THE_PROGRAMS FOLDER_FOR_THE_DATA}
data=${2:?usage: run-local.sh FOLDER_WITH_THE_PROGRAMS FOLDER_FOR_THE_DATA}
mkdir -p "$data"
log=$(mktemp "$data/log.XXXXXX")
pids=

stop() {
	trap '' INT TERM HUP
	# shellcheck disable=SC2086 # A list of process ids.
	kill $pids 2>/dev/null || true
	wait
	mv "$log" "$data/log"
}
trap stop EXIT
trap 'exit 0' INT TERM HUP

# start runs a program in the background, with its output in the log.
start() {
	"$@" >>"$log" 2>&1 &
	pids="$pids $!"
}

check_running() {
	for pid in $pids; do
		kill -0 "$pid" 2>/dev/null || { tail -n 20 "$log" >&2; exit 1; }
	done
}

# await sets $found to the address that follows a key in the log.
await() {
	until found=$(sed -n "s/.*msg=serving.* $1=\([^ ]*\).*/\1/p" "$log") && [ -n "$found" ]; do
		check_running
		sleep 0.1
	done
}

export HEADROOM_LOG_FORMAT=text HEADROOM_LOG_LEVEL=info
echo "Making the sample fleet..."
start "$bin/headroom" serve --sample-fleet
await http && http=$found
await grpc && grpc=$found
echo "Open http://$http in a browser. Its nodes named sample-* and their history are made up."
if [ "$(uname)" = Linux ]; then
	start "$bin/headroom-exporter" --aggregator "$grpc" --state-dir "$data/exporter"
	await address
	echo "This host's metrics are at http://$found/metrics."
fi
cat <<EOF

Try, in another terminal:

  curl -s http://$http/v1/advice -d '{"pods": [{"containers": [{"limits": {"cpu": "8", "memory": "32Gi", "nvidia.com/gpu": "2"}}]}]}'
  $bin/headroom nodes --server $http
  $bin/headroom report --server $http

The log is $log. Ctrl-C stops everything.
EOF
while check_running; do
	sleep 0.5
done
