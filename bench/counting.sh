#!/usr/bin/env bash
# Prints the fraction of the server's CPU time on TPC-H that is spent on operator instrumentation.
# The overhead is below the noise of wall-clock timings, so it is computed from a CPU profile.
# Arguments are passed to the benchmark, as in: bench/counting.sh -scale 0.1 -runs 100
set -euo pipefail
cd "$(dirname "$0")/.."
port=${PORT:-5499} temp_dir=$(mktemp -d)
http=127.0.0.1:$((port + 1))

go build -o "$temp_dir/coppice" ./cmd/coppice
go build -C bench -o "$temp_dir/bench" .
"$temp_dir/coppice" serve --ephemeral --listen "127.0.0.1:$port" --http "$http" 2>"$temp_dir/log" &
server=$!
trap 'kill $server; rm -rf "$temp_dir"' EXIT
curl -fsS --retry 30 --retry-delay 1 --retry-connrefused -o /dev/null "http://$http/healthz" 2>/dev/null

(cd bench && "$temp_dir/bench" -url "postgres://postgres@127.0.0.1:$port/postgres?sslmode=disable" -runs 30 "$@" tpch >/dev/null) &
benchmark=$!
for ((i = 0; ; i++)); do
  curl -fsS -o "$temp_dir/$i.pprof" "http://$http/debug/cpu-profile?seconds=5"
  kill -0 $benchmark 2>/dev/null || break
done
wait $benchmark

# Each sample is a duration and a stack, leaf first. Samples from loading and garbage collection are excluded.
go tool pprof -traces -unit=ms "$temp_dir"/*.pprof 2>/dev/null | awk '
  function add_sample() {
    if (stack !~ /engine\/exec\.|session\.\(\*Session\)\.(executeQuery|sendResult|recordMessageOutcome)/ || stack ~ /\.executeCopy|engine\/dml\./) return
    total += ms
    if (stack ~ /exec\.readClock|\(\*worker\)\.(publishRows|finish|checkInterrupt)|coppice\/metrics\.|planner\/explain\.|startRecord|endRecord|recordMessageOutcome/ ||
        leaf ~ /\(\*worker\)\.(newCountingConsumer|runMorsel)|\.appendCounter|\.deliverToOperator|\.updateState|\(\*indexMatcher\)\.countRows/ || leaf ~ /atomic\.\(\*Int64\)\.Add/) counting += ms
  }
  /^-+\+-+$/ { add_sample(); stack = leaf = ""; next }
  stack == "" && $1 ~ /ms$/ { ms = $1 + 0; leaf = $2 }
  leaf != "" { stack = stack $0 }
  END { add_sample(); printf "instrumentation takes %d of %d ms in queries: %.2f%%\n", counting, total, 100 * counting / total }'
