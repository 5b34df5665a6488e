# In the sandbox, a pod whose image tag contains "broken" crash-loops.
image:
  tag: 1.2.0-broken
