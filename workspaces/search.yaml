# A search for stops in made-up events, which search.py writes beside a copy of this file.
version: 1
ntuples:
  tree: events
  regions:
    CR_top: {cut: met <= 200 && n_b >= 2}
    CR_w: {cut: met <= 200 && n_b == 0}
    VR_low: {cut: met <= 200 && n_b == 1, role: validation}
    VR_high: {cut: met > 200 && n_b < 2, role: validation}
    SR_low: &signal_region
      cut: met > 200 && met <= 350 && n_b >= 2
      variable: meff
      edges: [650, 750, 850, 1000, 1200, 1500]
      overflow: true
      title: Effective mass [GeV]
    SR_high:
      <<: *signal_region
      cut: met > 350 && n_b >= 2
      edges: [800, 950, 1100, 1500]
  data: {files: data.root}
  signals:
    stop: {files: stop.root, weight: w}
  backgrounds:
    top: {files: top.root, weight: w * sf, free: k_top}
    wjets: {files: wjets.root, weight: w * sf, free: k_w}
  systematics:
    lumi: {norm: 0.017, samples: stop}
    theory: {norm: 0.1, samples: top, regions: [SR*, VR_high]}
    btag: {weight: {up: w * sf_up, down: w * sf_down}, samples: [top, wjets]}
    jes: {tree: {up: jes_up, down: jes_down}, samples: top, smooth: true}
