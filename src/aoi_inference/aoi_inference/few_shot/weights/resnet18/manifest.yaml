{format: 1, kind: few_shot, backbone: resnet18, weights_digest: 73b2769a54c4, classes: 1502,
  steps: 3000, seed: 0, held_out_iou: 0.3841}
