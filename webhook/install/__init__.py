"""Installing Trimtab in a cluster, and what an installed server keeps up by itself."""
