"""Makes a recipe from pictures of good boards, and proves it."""
