#!/bin/sh
# Builds a release archive in dist/, for this machine or for GOARCH.
# It never holds the Copilot CLI, which has its own licence: `gateway setup` downloads that.
set -eu
cd "$(dirname "$0")/.."

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT

# Go stamps the binary with the commit's tag, or else its time and hash.
CGO_ENABLED=0 GOOS=linux go build -buildvcs=true -trimpath -ldflags='-s -w' -o "$staging/gateway" ./cmd/gateway
version=$(go version -m "$staging/gateway" | awk '$1 == "mod" { print $3 }')
name="tollgate-$version-linux-$(go env GOARCH)"

mkdir -p "$staging/$name" dist
mv "$staging/gateway" "$staging/$name/"
# Tracked files only, so that no key or .env beside them is shipped.
git ls-files -z README.md openapi.yaml docs deploy examples scripts/install-deps.sh >"$staging/files"
xargs -0 cp --parents -t "$staging/$name" <"$staging/files"

tar -C "$staging" --sort=name --owner=0 --group=0 --numeric-owner --mode=u+w,go-w,a+rX -czf "dist/$name.tar.gz" "$name"
(cd dist && sha256sum "$name.tar.gz" >"$name.tar.gz.sha256")
echo "dist/$name.tar.gz"
