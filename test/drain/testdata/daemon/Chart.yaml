apiVersion: v2
name: daemon
version: 1.0.0
