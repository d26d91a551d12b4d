"""Terraform and OpenTofu, read statically: no expression is evaluated and no module is fetched."""
