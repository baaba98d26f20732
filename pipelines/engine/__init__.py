"""Runs a sharded job: in this process, in a pool of processes, or on a Beam cluster."""
