#!/usr/bin/env bash
# The first process in the namespaces that run.sh creates. It hides the host's
# state from the node, and runs its arguments. All else ends when it does.
set -euo pipefail
(($$ == 1)) || { echo "Use 'make test-node': this script must not run on the host." >&2 && exit 1; }

# The kubelet sees only the cgroups that run.sh made.
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
while IFS=: read -r _ controllers _; do
  if [[ $controllers ]]; then
    mkdir "/sys/fs/cgroup/${controllers#name=}"
    mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
  else
    mkdir /sys/fs/cgroup/unified
    mount -t cgroup2 cgroup2 /sys/fs/cgroup/unified
  fi
done </proc/self/cgroup

mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /var/lib
mkdir "$PINION_NODE_DIR/log"
mount --bind "$PINION_NODE_DIR/log" /var/log
[[ ! -e /dev/kmsg ]] || mount --bind /dev/null /dev/kmsg

# The kubelet insists on these, and they are host-wide: it is shown plain files instead.
mkdir /run/sysctl
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  name=${setting%=*}
  echo "${setting#*=}" >"/run/sysctl/${name##*/}"
  mount --bind "/run/sysctl/${name##*/}" "/proc/sys/$name"
done
mount --make-rshared /

# These addresses are also in cluster_test.go. Nothing routes beyond them.
hostname node
ip link set lo up
ip link add node type bridge
ip address add 10.200.0.1/24 dev node
ip link set node up
ip route add 10.96.0.0/16 dev node

unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY
# Not exec: the shell reaps the orphans that containerd leaves.
GOPROXY=off "$@" &
wait $!
