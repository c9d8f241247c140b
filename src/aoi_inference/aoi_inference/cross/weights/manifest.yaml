format: 1
kind: cross
network_digest: 1e6a0a004372
threshold: 0.021
samples: 12000
steps: 7000
seed: 0
validation: {median_error_px: 0.7165, false_call_rate: 0.425}
