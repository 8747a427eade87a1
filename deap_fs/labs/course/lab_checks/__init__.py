"""The checks of the labs' exercises, a module per lab. Reading them gives the answers away."""
