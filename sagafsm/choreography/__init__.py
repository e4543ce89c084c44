"""Sagas without a coordinator: an instance travels from peer to peer, and only one has it."""
