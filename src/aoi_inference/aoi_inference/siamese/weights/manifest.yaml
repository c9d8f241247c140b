format: 1
kind: siamese
change: is newly trained
network_digest: 0d65c70a41fc
threshold: 0.9399133
classes: [defect]
samples: 478
steps: 10000
seed: 0
validation: {f_score: 0.924, escape_rate: 0.1099, false_calls_per_pair: 0.5306}
