#!/usr/bin/env bash
# Writes the SDKs' types from openapi.yaml, and Python's sync client from its async one.
# With --check it writes nothing, and fails if a committed file differs.
set -euo pipefail
ruff=${1:?usage: $0 RUFF [--check]} mode=${2:-}
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
package=python/src/tollgate

typescript/node_modules/.bin/openapi-typescript ../openapi.yaml --output "$work/schema.ts" >/dev/null

# Tidies Python as if it were the file named.
tidy() {
	"$ruff" check --no-cache --quiet --fix-only --unsafe-fixes --select F401,I,UP --stdin-filename "$1" - | "$ruff" format --no-cache --stdin-filename "$1" -
}

.venv/bin/datamodel-codegen --input ../openapi.yaml --input-file-type openapi --output-model-type typing.TypedDict \
	--target-python-version 3.11 --strict-nullable --no-use-closed-typed-dict --no-formatters --use-field-description \
	--custom-file-header "# Generated from openapi.yaml by \`make generate\`. Do not edit." | tidy $package/types.py >"$work/types.py"

sed -E -e '1c # Generated from _async.py by "make generate". Do not edit.' -e '/^# async only \{/,/^# \}/d' \
	-e 's/await settled\(/(/g; s/Awaitable\[\w+\] \| //g; s/asyncio\.sleep/time.sleep/; s/\b(async|await) //g; s/\bAsync//g' \
	-e 's/\ba(close|closing|read|iter_sse)\b/\1/g; s/__a(enter|exit)__/__\1__/' $package/_async.py | tidy $package/_sync.py >"$work/_sync.py"

for file in typescript/src/schema.ts $package/types.py $package/_sync.py; do
	if [[ $mode != --check ]]; then
		cp "$work/${file##*/}" "$file"
	elif ! diff -u "$file" "$work/${file##*/}"; then
		echo "sdk/$file is out of date: run make generate." >&2
		exit 1
	fi
done
