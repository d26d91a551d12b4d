"""Kubernetes, Helm, Compose, Dockerfiles and Terraform."""
