"""From a forge's delivery to a job."""
