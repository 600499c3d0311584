#!/bin/sh
# The npm package's command. Hooks run it on every tool call, so it starts no Node.js.
self=$(readlink -f "$0")
package=${self%/bin/nests}
# npm installed the one package that fits this machine: inside this one, or beside it.
for folder in "$package/node_modules" "${package%/*}"; do
  for platform in linux-x64 linux-arm64 darwin-arm64 darwin-x64; do
    program=$folder/nests-$platform/bin/nests
    if [ -x "$program" ]; then
      exec "$program" "$@"
    fi
  done
done
echo "nests: no build for this machine is installed. Install again, with optional dependencies." >&2
exit 1
