#!/bin/sh
# Runs each fuzz test whose "PACKAGE NAME" matches ONLY, for FUZZTIME. Arguments go to `go test`.
set -eu
cd "$(dirname "$0")/.."

targets=$(grep -rEo --include='*_test.go' '^func Fuzz[[:alnum:]_]*' . |
	sed -E 's|/[^/]*:func | |' | sort | grep -E -- "${ONLY:-.}") || {
	echo "no fuzz test matches '${ONLY:-}'" >&2
	exit 2
}

failed=
while read -r package name; do
	echo "== $package $name"
	# Go shrinks each new input for up to a minute by default, and tries no others meanwhile.
	go test -C "$package" -run '^$' -fuzz "^$name\$" -fuzztime "${FUZZTIME:-30s}" -fuzzminimizetime 100x "$@" ||
		failed="$failed $package:$name"
done <<TARGETS
$targets
TARGETS

if [ -n "$failed" ]; then
	echo "failed:$failed" >&2
	exit 1
fi
