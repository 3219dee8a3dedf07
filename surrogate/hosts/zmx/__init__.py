"""zmx as a host, and the bridges that its older releases need."""
