#!/bin/sh
# Usage: generate.sh COPPICE OUTPUT_DIRECTORY
# Runs workload.sql on the server binary COPPICE, and stores its data directory with and without WAL records.
# Never regenerate the fixture of a released format.
set -eu
coppice=$1 output_directory=$(realpath -m "$2") data_directory=$(mktemp -d)
export PGHOST=127.0.0.1 PGPORT="${PGPORT:-5439}" PGUSER=postgres
"$coppice" serve --data "$data_directory" --listen "$PGHOST:$PGPORT" --http '' &
server_pid=$!
trap 'kill $server_pid' EXIT
until psql -qc '' 2>/dev/null; do sleep 0.1; done
psql -q -v ON_ERROR_STOP=1 -o /dev/null -f "$(dirname "$0")/workload.sql"
"$coppice" backup --data "$data_directory" "$output_directory/with_wal"
trap - EXIT
kill $server_pid
wait $server_pid
mv "$data_directory" "$output_directory/without_wal"
rm "$output_directory"/*/lock
