"""One module per suite, each with ``run(options)``."""
