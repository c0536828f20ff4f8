"""What an operator can see: logs, metrics, and the state of each part."""
