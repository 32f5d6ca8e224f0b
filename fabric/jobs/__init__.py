"""Where a job runs: placement, pinning and manifests."""
