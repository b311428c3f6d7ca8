"""ILCM-plus, and the network-free baseline that it starts from."""
