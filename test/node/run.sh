#!/usr/bin/env bash
# Builds Pinion, and runs this folder's tests on a one-node cluster that lives in
# namespaces and cgroups of its own. KUBE_BIN names a folder with kubelet,
# kube-proxy and the control plane; the default is to look on the PATH.
set -euo pipefail
cd "$(dirname "$0")/../.."

unable() {
  if [[ ${CI:-} == true ]]; then
    echo "Cannot run the node test: $1" >&2
    exit 1
  fi
  echo "Skipped the node test: $1"
  exit 0
}
((EUID == 0)) || unable "it needs root."
[[ -d /sys/fs/cgroup/memory ]] || unable "it needs cgroup v1."

export PATH="${KUBE_BIN:+$(realpath "$KUBE_BIN"):}$PATH:/usr/sbin"
for program in kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy; do
  command -v "$program" >/dev/null || unable "$program is missing: set KUBE_BIN to a folder of Kubernetes server programs."
done
for program in containerd ctr runc iptables ip unshare "${CNI_BIN:=/usr/lib/cni}/bridge"; do
  command -v "$program" >/dev/null ||
    unable "$program is missing: install containerd, runc, containernetworking-plugins, iptables, conntrack and iproute2."
done

# There is no network inside, so everything is built and fetched first.
export PINION_NODE_DIR CNI_BIN
PINION_NODE_DIR=$(mktemp -d -t pinion-node.XXXXXX)
groups=() jail=
finish() {
  local status=$? group
  if [[ $jail ]]; then
    kill -KILL "$jail" 2>/dev/null || true
    wait "$jail" 2>/dev/null || true
  fi
  for group in "${groups[@]}"; do
    # A cgroup stays busy until the kernel has reaped its processes.
    for _ in {1..100}; do
      find "$group" -depth -type d -delete 2>/dev/null && break
      sleep 0.1
    done
    [[ ! -d $group ]] || { echo "Could not remove the cgroup $group." >&2 && status=1; }
  done
  if ((status == 0)); then
    rm -rf "$PINION_NODE_DIR"
  else
    rm -f "$PINION_NODE_DIR/node.test"
    echo "The node's logs are in $PINION_NODE_DIR/log" >&2
  fi
  exit "$status"
}
trap finish EXIT
trap 'exit 130' INT TERM

make --no-print-directory build images
bin/pinion-sandbox fetch
go test -c -o "$PINION_NODE_DIR/node.test" ./test/node

# New cgroups below this process's own, so that its limits still hold.
while IFS=: read -r _ controllers path; do
  hierarchy=/sys/fs/cgroup/${controllers#name=}
  [[ $controllers ]] || hierarchy=/sys/fs/cgroup/unified
  [[ -d $hierarchy ]] || continue
  group=$hierarchy${path%/}/${PINION_NODE_DIR##*/}
  mkdir "$group"
  groups+=("$group")
  if [[ $controllers == cpuset ]]; then
    cat "$group/../cpuset.cpus" >"$group/cpuset.cpus"
    cat "$group/../cpuset.mems" >"$group/cpuset.mems"
  fi
done </proc/self/cgroup

(
  for group in "${groups[@]}"; do echo "$BASHPID" >"$group/cgroup.procs"; done
  cd test/node
  exec unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child --mount-proc --propagation private \
    ./init.sh "$PINION_NODE_DIR/node.test" -test.v -test.timeout=15m
) &
jail=$!
status=0
wait "$jail" || status=$?
jail=
exit "$status"
