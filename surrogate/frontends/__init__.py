"""The front ends. Each turns its input into calls of the Client, and shows the results."""
