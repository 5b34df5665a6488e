greeting: default
# Adds a volume claim, and a password that each rendering generates anew.
stateful: false
# Adds a CRD that has the field "old" at 1.0.0 alone.
crd: false
