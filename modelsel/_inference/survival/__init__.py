"""What can be concluded from a model of the time to an event."""
