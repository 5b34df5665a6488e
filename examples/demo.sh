#!/usr/bin/env bash
# Walks through Pinion on a sandbox fleet, printing each command and checking
# its outcome. Run it with `make demo` in a checkout, or as it is in a package.
#
# On a terminal, or with KEEP=1, the fleet stays up afterwards. Elsewhere it is
# stopped. The exit status is 0 only if every step did as shown. This runs on
# bash 3.2.
set -euo pipefail
CDPATH='' cd "$(dirname "$0")/.."

dir=.sandbox
keep=false bold='' plain=''
if [ -t 0 ] && [ -t 1 ]; then
	keep=true
	if [ -z "${NO_COLOR:-}" ] && [ "${TERM:-dumb}" != dumb ]; then
		bold=$'\033[1m' plain=$'\033[0m'
	fi
fi

[ -z "${KEEP:-}" ] || keep=true

step() { printf '\n%s== %s%s\n' "$bold" "$1" "$plain"; }

fail() {
	printf '\nThe demo failed: %s\n' "$1" >&2
	exit 1
}

# Commands are strings, so that what is printed is exactly what runs.
show() { printf '\n%s$ %s%s\n' "$bold" "$1" "$plain"; }

run() {
	show "$1"
	eval "$1" || fail "that command should have succeeded."
}

fails() {
	show "$1"
	if eval "$1"; then
		fail "that command should have failed."
	fi
}

# refused COMMAND TEXT runs a command that must fail and mention TEXT.
refused() {
	local output
	show "$1"
	if output=$(eval "$1" 2>&1); then
		fail "that command should have been refused, but it printed: $output"
	fi
	printf '%s\n' "$output"
	case $output in
	*"$2"*) ;;
	*) fail "the refusal should have mentioned $2." ;;
	esac
}

# expect CLUSTER STATUS VERSION checks a pin on the hub, then the image on the cluster itself.
expect() {
	local status image
	status=$(kubectl get addonpin hello -n "$1" \
		-o jsonpath='{.status.operation} {.status.state} {.status.currentVersion} {.status.recovery.state}')
	[ "${status% }" = "$2" ] || fail "the pin on $1 should say '$2', but says '$status'."
	image=$(kubectl --context "$1" get deployment hello -n hello -o jsonpath='{.spec.template.spec.containers[0].image}')
	[ "$image" = "registry.example/hello:$3" ] || fail "$1 should run $3, but runs $image."
}

finish() {
	local status=$?
	if $keep && [ -f "$dir/env" ]; then
		[ "$status" -eq 0 ] || printf 'Any part of the fleet that started is still running. Stop it with:\n  bin/pinion-sandbox down --dir %s\n' "$dir" >&2
	else
		bin/pinion-sandbox down --dir "$dir" >/dev/null || status=1
	fi
	exit "$status"
}

for program in pinion pinion-sandbox; do
	[ -x "bin/$program" ] || fail "bin/$program is missing. In a checkout, run 'make demo', which builds it; otherwise unpack the package again."
done
trap finish EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

step "Start a hub and three clusters on this machine"
if [ -d "$dir" ]; then
	# Each run starts from an empty fleet.
	run "bin/pinion-sandbox down --dir $dir"
fi
run "bin/pinion-sandbox up --detach --dir $dir"
run ". $dir/env"

step "Publish three versions of an add-on; 1.2.0 is broken"
run 'pinion publish examples/hello --version 1.0.0 --to $PINION_REGISTRY'
run 'pinion publish examples/hello --version 1.1.0 --to $PINION_REGISTRY'
run 'pinion publish examples/hello --version 1.2.0 --to $PINION_REGISTRY -f examples/broken-values.yaml'

step "Install 1.0.0 on all three clusters"
run 'pinion pin hello 1.0.0 --cluster edge-1,edge-2,edge-3 --wait --wait-timeout 2m'
for cluster in edge-1 edge-2 edge-3; do
	expect "$cluster" "Install Succeeded 1.0.0" 1.0.0
done

step "Upgrade one cluster; the others stay"
run 'pinion pin hello 1.1.0 --cluster edge-1 --wait --wait-timeout 2m'
run 'kubectl get addonpins -A'
expect edge-1 "Upgrade Succeeded 1.1.0" 1.1.0
expect edge-2 "Install Succeeded 1.0.0" 1.0.0
expect edge-3 "Install Succeeded 1.0.0" 1.0.0

step "A version that was never published is refused"
refused 'pinion pin hello 9.9.9 --cluster edge-1' 1.1.0
expect edge-1 "Upgrade Succeeded 1.1.0" 1.1.0

step "Roll back by editing desiredVersion, with kubectl alone"
run "kubectl patch addonpin hello -n edge-1 --type merge -p '{\"spec\":{\"desiredVersion\":\"1.0.0\"}}'"
run "kubectl wait addonpin hello -n edge-1 --for condition=Ready --timeout 2m"
run 'pinion history hello --cluster edge-1'
expect edge-1 "Rollback Succeeded 1.0.0" 1.0.0

step "A rollout tries the broken version on a canary, and stops before the other clusters"
run 'pinion plan hello@1.2.0 --canary edge-3'
run "kubectl patch addonpin hello -n edge-3 --type merge -p '{\"spec\":{\"timeout\":\"10s\"}}'"
fails 'pinion upgrade hello@1.2.0 --all --canary edge-3 --name try-1.2.0 --wait --wait-timeout 2m'
run 'pinion rollout status'
[ "$(kubectl get addonrollout try-1.2.0 -o jsonpath='{.status.outcome}')" = Failure ] || fail "the rollout should have failed."
expect edge-3 "Upgrade Failed 1.0.0 Succeeded" 1.0.0
expect edge-1 "Rollback Succeeded 1.0.0" 1.0.0
expect edge-2 "Install Succeeded 1.0.0" 1.0.0
run 'pinion rollout undo try-1.2.0 --wait --wait-timeout 2m'
expect edge-3 "Rollback Succeeded 1.0.0" 1.0.0

step "A broken version fails at its timeout, and the cluster goes back by itself"
fails 'pinion pin hello 1.2.0 --cluster edge-2 --timeout 10s --wait --wait-timeout 2m'
expect edge-2 "Upgrade Failed 1.0.0 Succeeded" 1.0.0

step "A profile says what every store runs, and a store that joins comes up by itself"
run 'kubectl label managedcluster edge-3 kind=store'
run 'kubectl apply -f examples/profile.yaml'
run 'kubectl wait addonprofile stores --for jsonpath={.status.clusters.current}=1 --timeout 2m'
run 'pinion-sandbox join edge-4 --label kind=store'
run 'kubectl wait addonprofile stores --for jsonpath={.status.clusters.current}=2 --timeout 2m'
run 'kubectl get addonprofile stores'
expect edge-4 "Install Succeeded 1.0.0" 1.0.0

step "The fleet's status"
run 'pinion versions hello'
run 'pinion status'

step "Every step did as shown"
if $keep; then
	printf '\nThe fleet is still running. To go on in it:\n\n'
else
	printf "\nWithout a terminal the fleet is stopped now. Run 'KEEP=1 examples/demo.sh' to keep it, and then:\n\n"
fi
cat <<NEXT
  . $dir/env
  pinion info edge-2                              # why it is not at its targets
  pinion rollback hello --cluster edge-2 --wait   # give up on 1.2.0
  pinion pin hello 1.1.0 --cluster edge-3 --wait
  kubectl --context edge-3 get pods -n hello

To stop it:

  bin/pinion-sandbox down --dir $dir

While it runs, its dashboard is at:

  $PINION_DASHBOARD
NEXT
