format: 1
kind: siamese
network_digest: 151c790d4356
threshold: 0.998
samples: 733
steps: 14000
seed: 0
validation: {escape_rate: 0.106, false_call_rate: 0.0078}
