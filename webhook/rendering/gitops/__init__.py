"""This package works out what Flux and Argo CD objects apply."""
