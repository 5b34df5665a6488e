image:
  # It needs the program, a POSIX shell, cmp, nsenter and the core utilities, as in BusyBox.
  repository: registry.example/host-program
  # The default is the chart's version.
  tag: ""

# The program's path in the image. It must answer --version.
source: /opt/node-helper
# Its path on the host.
target: /usr/local/bin/node-helper
# The host's systemd unit that runs it.
service: node-helper.service

# How long the service must stay active before the next node is drained.
minReadySeconds: 30
