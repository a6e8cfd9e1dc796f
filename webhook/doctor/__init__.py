"""Diagnoses what is already stuck in a live cluster. It changes nothing."""
