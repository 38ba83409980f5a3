"""The answer to "why is my job not running?", followed from object to object by their statuses."""
