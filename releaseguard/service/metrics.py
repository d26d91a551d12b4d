"""What `/metrics` shows. No label holds a repository's or a person's name."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.deliveries = Counter(
            "releaseguard_deliveries", "Deliveries, by what became of them.", ["source", "result"], registry=registry
        )
        self.acknowledgement = Histogram(
            "releaseguard_acknowledgement_seconds", "Time taken to answer a delivery.", registry=registry
        )
        self.jobs = Counter("releaseguard_jobs", "Attempts at jobs that ended.", ["kind", "result"], registry=registry)
        self.job_time = Histogram(
            "releaseguard_job_seconds",
            "Time that an attempt took.",
            buckets=(0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900),
            registry=registry,
        )
        self.verdicts = Counter("releaseguard_verdicts", "Verdicts given.", ["kind", "verdict"], registry=registry)
        self.takeovers = Counter("releaseguard_takeovers", "Jobs taken from dead workers.", registry=registry)
        self.queue = Gauge("releaseguard_queue_jobs", "Jobs in the shared queue.", ["state"], registry=registry)
        self.database_up = Gauge("releaseguard_database_up", "1 if the database answers.", registry=registry)
