"""What `thinkcost serve` runs: gunicorn's workers, each an event loop in front of the Flask app."""
