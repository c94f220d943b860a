"""The linkage unit: `pprl-unit`, its gRPC service, store and jobs."""
