# A search in the four-lepton channel: 25 events over two backgrounds.
version: 1
counting:
  observed: 25
  signal: 17.3 +- 1.3
  backgrounds:
    zz: 6.8 +- 0.3
    zx: 2.6 +- 0.3
