"""What a loose recipe holds: pretrained features of good specimens."""
