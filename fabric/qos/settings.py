"""Every setting that fabricc owns. A later one may rely on an earlier one being planned."""

from fabric.qos import (
    ai_ecn,
    buffers,
    classification,
    deadlock,
    low_latency,
    naming,
    pfc,
    scheduling,
    shaping,
    static_ecn,
)

PORT_SETTINGS = (
    deadlock.SHUTDOWN,
    classification.TRUST,
    classification.DOMAIN,
    scheduling.SCHEDULING,
    shaping.SHAPING,
    pfc.BINDING,
    buffers.THRESHOLDS,
    static_ecn.MARKING,
)
SWITCH_SETTINGS = (
    naming.SYSNAME,
    naming.PORT_GROUP,
    classification.LANES,
    pfc.PRIORITIES,
    pfc.DSCP_MAPPING,
    buffers.POOL,
    deadlock.DETECTION,
    deadlock.RECOVERY,
    static_ecn.DROP_PROFILES,
    low_latency.LOW_LATENCY,
    low_latency.DYNAMIC_ECN,
    static_ecn.GLOBAL_SWITCH,
    ai_ecn.AI_ECN,
)
SETTINGS = (*PORT_SETTINGS, *SWITCH_SETTINGS)
