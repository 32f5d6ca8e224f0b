"""Kubernetes manifests for training on Ascend NPUs."""
