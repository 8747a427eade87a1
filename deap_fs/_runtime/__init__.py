"""Process plumbing. Import each module by name, so that none loads the libraries of another."""
