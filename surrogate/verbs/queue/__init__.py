"""Messages that wait until an agent can take them, and the couriers that deliver them."""
