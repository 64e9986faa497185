"""What the panel is asked, and the samples that it gave."""
