"""What an administrator sets: sources, their tags, and outputs."""
