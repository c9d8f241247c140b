"""Judges restless boards by pretrained features, where pixels differ too much to compare."""
