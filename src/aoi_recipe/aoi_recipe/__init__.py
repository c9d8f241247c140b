"""What a good board is: teaching, the golden model and its revisions."""
