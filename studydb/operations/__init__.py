"""What an experimenter does to a whole study, from a command or the dashboard."""
