apiVersion: v2
name: host-program
description: Upgrades a program on each node, and restarts its systemd service
version: 1.0.0
