# The background is measured in a region that holds ten times as much of it.
version: 1
on_off:
  on: 57
  off: 447
  tau: 10
  signal: 15
