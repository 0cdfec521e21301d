"""Jobs on other hosts. Temporal queues them, carries their heartbeats and notices a dead host; git carries the work.

A job is one activity on its label's queue. If that loses touch, through an outage or a worker's restart, the job is
watched again on its worker's own queue. It is lost only when nobody takes that up.
"""
