"""What the machine has, and how a job's memory is divided."""
