#!/usr/bin/env bash
# Installs one platform's archive, wheel and npm package, each in a fresh place, and runs the demo and a
# hook with each. The hook must work with none of them on the PATH. Usage: try.sh PLATFORM [FOLDER]
set -euo pipefail
platform=$1
packages=$(cd "${2:-target/packages}" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
(cd "$packages" && shasum -a 256 --check --quiet SHA256SUMS)
cd "$scratch"

mkdir -p archive/bin tools
tar xf "$packages"/nests-*-"$platform".tar.gz -C archive/bin --strip-components=1
python3 -m venv wheel
wheel/bin/pip install --quiet --no-index --find-links "$packages" nests
npm install --global --prefix npm --offline --ignore-scripts --omit=optional --silent \
  "$packages"/nests-[0-9]*.tgz "$packages/nests-$platform"-*.tgz
ln -s "$(command -v git)" tools/git
bare=$scratch/tools:/usr/bin:/bin

for way in archive wheel npm; do
  mkdir "$way-home"
  git init --quiet "$way-home/project"
  with() { (cd "$way-home/project" && env -i HOME="$scratch/$way-home" PATH="$1" "${@:2}"); }
  installed=$scratch/$way/bin:$bare
  with "$installed" nests demo >/dev/null
  with "$installed" nests init --claude >/dev/null
  line=$(python3 -c 'import json, sys
print(json.load(sys.stdin)["hooks"]["PostToolUse"][0]["hooks"][0]["command"])' <"$way-home/project/.claude/settings.json")
  [ "$way" = archive ] && found=$installed || found=$bare
  with "$found" sh -c "$line" <<JSON
{"hook_event_name": "PostToolUse", "session_id": "s", "cwd": "$scratch/$way-home/project", "tool_name": "Bash",
 "tool_use_id": "t", "tool_input": {"command": "make it-so"}, "tool_response": {"stdout": "", "stderr": ""}}
JSON
  with "$installed" nests events | grep 'make it-so' >/dev/null
  echo "$way: the demo and a hook ran"
done
