"""What runs on this machine: an OpenSearch node, the generated shop and its simulated users."""
