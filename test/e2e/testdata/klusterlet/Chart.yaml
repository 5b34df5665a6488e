apiVersion: v2
name: klusterlet
description: A small stand-in for OCM's chart, with the same names for its values and objects
version: 0.0.0
