#!/bin/sh
# Builds an archive for each of PLATFORMS into dist/, with their checksums.
set -eu
cd "$(dirname "$0")/.."

version=${VERSION:-$(git describe --tags --match 'v*' --always --dirty)}
case $version in
*[!A-Za-z0-9.+-]*)
	echo "VERSION may hold only letters, digits and .+-" >&2
	exit 2
	;;
esac

rm -rf dist
for platform in ${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}; do
	os=${platform%/*} arch=${platform#*/}
	name=flyball-$version-$os-$arch
	echo "dist/$name.tar.gz"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath \
		-ldflags "-s -X github.com/prometheus/common/version.Version=$version" -o "dist/$name/" ./cmd/...
	cp LICENSE "dist/$name/"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch scripts/notices.sh >"dist/$name/THIRD_PARTY_NOTICES"
	tar -C dist --owner=0 --group=0 --numeric-owner -czf "dist/$name.tar.gz" "$name"
	rm -r "dist/$name"
done

cd dist
if command -v sha256sum >/dev/null; then
	sha256sum -- *.tar.gz
else
	shasum -a 256 -- *.tar.gz
fi >SHA256SUMS
