#!/bin/sh
# Usage: scripts/programs.sh test|lint
#
# Provides, in .tools/bin, each program of programs.txt that is not on PATH. Packages are unpacked
# and never installed: that needs no root, starts no daemon and changes nothing outside .tools.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
tools=$root/.tools
PATH=$PATH:$tools/bin

# missing prints one column of the table, for the programs that are needed and not found.
missing() {
	while read -r program purpose package path formula; do
		if [ "$purpose" = "$wanted" ] && ! command -v "$program" >/dev/null; then
			case $1 in
			programs) echo "$program" ;;
			packages) echo "$package" | tr , '\n' ;;
			formulas) echo "$formula" ;;
			paths) echo "$program $path" ;;
			esac
		fi
	done <"$root/scripts/programs.txt" | sort -u
}

# apt_get keeps apt's lists and downloads under .tools. It still checks their signatures.
apt_get() {
	apt-get -qq -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)" \
		-o Dir::State::Lists="$tools/apt/lists" -o Dir::Cache="$tools/apt/cache" "$@" >&2
}

unpack() {
	mkdir -p "$tools/apt/lists/partial" "$tools/apt/cache/archives/partial" "$tools/root" "$tools/bin"
	# One unreachable source need not be the one that has these packages.
	apt_get update || true
	# This also downloads the libraries that the system lacks.
	apt_get install --download-only --reinstall --no-install-recommends "$@"
	for deb in "$tools"/apt/cache/archives/*.deb; do
		dpkg -x "$deb" "$tools/root"
	done
	rm -rf "$tools/apt"
	# Chromium needs a font, which the system may lack. A cachedir cannot be relative to this file, so it
	# is under XDG_CACHE_HOME, which wrap sets.
	echo '<fontconfig><dir>/usr/share/fonts</dir><dir prefix="relative">usr/share/fonts</dir>
<cachedir prefix="xdg">fontconfig</cachedir></fontconfig>' >"$tools/root/fonts.conf"
}

# wrap writes a command that runs an unpacked program with the unpacked libraries.
wrap() {
	if [ ! -x "$tools/root/$2" ]; then
		echo "The package for $1 has no $2. Install $1 yourself, and try again." >&2
		exit 1
	fi
	interpreter=
	if head -c 32 "$tools/root/$2" | grep -q '^#!/usr/bin/python3'; then
		# Debian's own Python, which was unpacked too if the system lacks it.
		# shellcheck disable=SC2016 # the command expands it
		interpreter='"$(PATH=$root/usr/bin:/usr/bin command -v python3)" '
	fi
	cat >"$tools/bin/$1" <<EOF
#!/bin/sh
root=\${0%/*}/../root
export LD_LIBRARY_PATH="\$root/usr/lib/$(uname -m)-linux-gnu:\$root/lib/$(uname -m)-linux-gnu"
export LD_LIBRARY_PATH="\$LD_LIBRARY_PATH:\$root/usr/lib/$(uname -m)-linux-gnu/pulseaudio"
export FONTCONFIG_FILE="\$root/fonts.conf"
export XDG_CACHE_HOME="\$root/cache"
export PYTHONPATH="\$root/usr/lib/python3/dist-packages"
exec $interpreter"\$root/$2" "\$@"
EOF
	chmod +x "$tools/bin/$1"
}

wanted=${1:?usage: $0 test|lint}
programs=$(missing programs | xargs)
if [ -z "$programs" ]; then
	exit 0
fi
if ! command -v apt-get >/dev/null; then
	echo "Put these programs on PATH, and try again: $programs" >&2
	echo "With Homebrew: brew install $(missing formulas | xargs)" >&2
	exit 1
fi

echo "Fetching into .tools: $programs" >&2
# shellcheck disable=SC2046 # one word for each package
unpack $(missing packages)
missing paths | while read -r program path; do
	# A path may be a pattern.
	for match in "$tools/root/"$path; do
		wrap "$program" "${match#"$tools/root/"}"
	done
done
