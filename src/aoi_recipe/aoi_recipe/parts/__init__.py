"""What a recipe keeps of each part."""
