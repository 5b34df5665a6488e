replicas: 2

greeting: Hello from Pinion

image:
  # A placeholder: the sandbox's simulated nodes pull nothing.
  repository: registry.example/hello
  # Empty means the chart's version.
  tag: ""
