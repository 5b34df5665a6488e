#!/usr/bin/env bash
# Builds the programs and the plain manifests of a commit into a new folder.
#
#   test/upgrade/build.sh COMMIT DIR
set -euo pipefail
cd "$(dirname "$0")/../.."
commit=$1 dir=$2

if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
  if [[ $(git rev-parse --is-shallow-repository 2>/dev/null) == true ]]; then
    fix="this clone is shallow, so run 'git fetch --unshallow'"
  else
    fix="run this in a clone with the project's whole history, or correct RELEASED in the Makefile"
  fi
  echo "Git does not have the released commit $commit: $fix." >&2
  exit 1
fi

echo "Building the released commit into $dir (once)"
mkdir -p "$(dirname "$dir")"
# Beside the folder, so that it appears whole or not at all.
work=$(realpath "$(mktemp -d "$(dirname "$dir")/.build.XXXXXX")")
trap 'rm -rf "$work"' EXIT
git archive --prefix=source/ "$commit" | tar -x -C "$work"
(
  cd "$work/source"
  # Git would describe the checkout around this copy.
  go build -buildvcs=false -o ../built/ ./cmd/pinion ./cmd/pinion-hub ./cmd/pinion-agent
  go run ./hack/manifests --dir ../built >/dev/null
)
mv "$work/built" "$dir"
