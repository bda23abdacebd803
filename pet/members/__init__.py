"""The members of the ensemble, with one module for each kind."""
