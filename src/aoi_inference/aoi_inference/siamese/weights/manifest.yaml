format: 1
kind: siamese
network_digest: 3b39a16b6bc9
threshold: 0.9399133
classes: [defect]
samples: 493
steps: 16000
seed: 0
validation: {f_score: 0.975, escape_rate: 0.0311, false_calls_per_pair: 0.12}
