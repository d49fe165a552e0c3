"""Reading the files that users bring, and writing our own safely."""
