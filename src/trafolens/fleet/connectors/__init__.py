"""Reading the plant's systems, and giving points back. Nothing connects until an administrator says where."""
