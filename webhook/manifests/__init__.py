"""Files in, with their line numbers; the inputs as facts; fixes out."""
