"""Training recipes, ONNX export and the Celery worker."""
