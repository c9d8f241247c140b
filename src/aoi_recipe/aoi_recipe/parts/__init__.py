"""What is learned of each part, and how a part is measured on a board."""
