"""The HTTPS server: transport, AdmissionReview in and out, logs and metrics."""
