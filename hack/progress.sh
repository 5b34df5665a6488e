#!/usr/bin/env bash
# Runs a command, and says every 20 seconds that it is still at work.
#
#   hack/progress.sh building go build ./...
#
# The command takes this process's place, so signals and the exit status are its own.
set -euo pipefail
doing=$1
shift

(
	next=20
	while sleep 1 && kill -0 $$ 2>/dev/null; do
		if ((SECONDS >= next)); then
			printf '  still %s (%dm%02ds)\n' "$doing" $((SECONDS / 60)) $((SECONDS % 60))
			next=$((SECONDS + 20))
		fi
	done
) </dev/null >&2 &
exec "$@"
