"""The half of the soak that kills drivers, and resumes their jobs from a checkpoint."""
