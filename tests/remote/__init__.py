"""Calls to other machines, each of which is a real sshd on loopback."""
