# NVIDIA's usual marks for ConnectX: RoCE on DSCP 26 (ToS 106) and priority 3, CNP on DSCP 48.
version: 1

classes:
  cnp:  {priority: 6, dscp: 48, scheduling: pq}
  roce: {priority: 3, dscp: 26, scheduling: drr, weight: 65, lossless: true}
  oam:  {priority: 0, scheduling: drr, weight: 5}

# Queues that no class names take turns with RoCE, instead of going before it.
other_queues: {scheduling: drr, weight: 1}

pfc:
  xoff: auto
  deadlock: {detect_ms: 100, recovery_ms: 100, turn_off_after: 5}

low_latency: true

ecn:
  mode: ai
