"""On-load tap changers (OLTC), judged by their sound."""
