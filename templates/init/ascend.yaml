# The marks that Ascend NPUs and HCCL use by default: RoCE on DSCP 33 (ToS 132) and priority 4, CNP on DSCP 48.
version: 1

classes:
  cnp:  {priority: 6, dscp: 48, scheduling: pq}
  roce: {priority: 4, dscp: 33, scheduling: drr, weight: 65, lossless: true}
  oam:  {priority: 0, scheduling: drr, weight: 5}

# Queues that no class names take turns with RoCE, instead of going before it.
other_queues: {scheduling: drr, weight: 1}

pfc:
  xoff: auto
  deadlock: {detect_ms: 100, recovery_ms: 100, turn_off_after: 5}

low_latency: true

ecn:
  mode: ai
