format: 1
kind: siamese
network_digest: 82c9f9a0d1e7
threshold: 0.8519528
classes: [defect]
samples: 391
steps: 6000
seed: 0
validation: {f_score: 0.897, escape_rate: 0.127, false_calls_per_pair: 1.2439}
