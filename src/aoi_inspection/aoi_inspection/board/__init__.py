"""Finds the board in a picture, and brings each window into the recipe's frame."""
