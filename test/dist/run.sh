#!/usr/bin/env bash
# Makes a package for this machine, unpacks it outside the checkout, and runs its
# demo there with no Go and an empty home. This runs on bash 3.2.
set -euo pipefail
cd "$(dirname "$0")/../.."

fail() {
	echo "The package is faulty: $1" >&2
	exit 1
}

work=$(mktemp -d)
trap 'if (($? == 0)); then rm -rf "$work"; else echo "The package and its logs are in $work" >&2; fi' EXIT
trap 'exit 130' INT TERM

# Not the source's version, so that whatever misses the stamp shows. Without
# -trimpath the build shares the cache of `make build`.
version=9.8.7-rc.1+test
os=$(go env GOHOSTOS) arch=$(go env GOHOSTARCH)
make --no-print-directory dist DIST="$work/dist" VERSION="$version" PLATFORMS="$os/$arch" TRIMPATH=false

cd "$work/dist"
if command -v sha256sum >/dev/null; then sha256sum -c checksums.txt; else shasum -a 256 -c checksums.txt; fi

for program in pinion-hub pinion-agent; do
	image=$program:${version/+/_}
	[[ $(tar -xOf "${program}_${version}_linux_$arch.tar" manifest.json) == *"\"$image\""* ]] || fail "no image is tagged $image."
	grep -qF "$image" manifests/hub.yaml || fail "the manifests do not use $image."
done

mkdir "$work/a user's folder" "$work/home" "$work/no-go"
cd "$work/a user's folder"
tar -xzf "$work/dist/pinion_${version}_${os}_$arch.tar.gz"
cd "pinion_${version}_${os}_$arch"

for program in pinion kubectl-pinion pinion-hub pinion-agent pinion-sandbox; do
	printed=$("bin/$program" --version)
	[[ $printed == *" version $version" ]] || fail "$program prints '$printed'."
done

# Kubernetes is all that a package needs from outside. The last folder has every program.
kubernetes=$(bin/pinion-sandbox fetch | tail -n 1)
printf '#!/bin/sh\necho "The package must not need Go." >&2\nexit 1\n' >"$work/no-go/go"
chmod +x "$work/no-go/go"
env -i HOME="$work/home" PATH="$work/no-go:/usr/bin:/bin" KUBEBUILDER_ASSETS="$kubernetes" examples/demo.sh </dev/null
