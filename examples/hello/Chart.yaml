apiVersion: v2
name: hello
description: A small add-on for trying Pinion
type: application
version: 1.0.0
