"""The job side of Kueue: a Workload for each job, and the job started and stopped as that says."""
