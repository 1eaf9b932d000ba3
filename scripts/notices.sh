#!/bin/sh
# Prints the licences and notices of all that the programs link, for GOOS and GOARCH.
set -eu
cd "$(dirname "$0")/.."

# show TITLE FOLDER prints the notices in a folder, and fails if it has none.
show() {
	found=1
	for file in "$2"/LICEN[CS]E* "$2"/[Ll]icen[cs]e* "$2"/COPYING* "$2"/NOTICE* "$2"/PATENTS*; do
		if [ -f "$file" ] && [ "${file##*.}" != go ]; then
			printf '\n==== %s: %s\n\n' "$1" "${file##*/}"
			cat "$file" || exit
			found=0
		fi
	done
	return $found
}

missing() {
	echo "found no licence for $1 in $2" >&2
	exit 1
}

# linked FORMAT describes each linked package of another module, once.
linked() {
	list=$(go list -deps -f "{{if and .Module (not .Module.Main)}}$1{{end}}" ./cmd/...)
	printf '%s\n' "$list" | LC_ALL=C sort -u
}

echo "flyball's programs include the following software."
# Homebrew keeps Go's licence one folder up.
show Go "$(go env GOROOT)" || show Go "$(go env GOROOT)/.." || missing Go "$(go env GOROOT)"

modules=$(linked '{{.Module.Path}} {{.Module.Version}} {{.Module.Dir}}')
printf '%s\n' "$modules" | while read -r module version dir; do
	show "$module $version" "$dir" || missing "$module" "$dir"
done

# A folder inside a module may have a licence of its own.
packages=$(linked '{{.ImportPath}} {{.Module.Path}} {{.Dir}}')
printf '%s\n' "$packages" | while read -r package module dir; do
	while [ "$package" != "$module" ]; do
		printf '%s %s\n' "$package" "$dir"
		package=${package%/*} dir=${dir%/*}
	done
done | LC_ALL=C sort -u | while read -r package dir; do
	show "$package" "$dir" || true
done
