"""Every setting that fabricc owns. A later one may rely on an earlier one being planned."""

from fabric.qos import (
    ai_ecn,
    breakout,
    buffers,
    classification,
    deadlock,
    frames,
    low_latency,
    naming,
    pfc,
    prevention,
    scheduling,
    shaping,
    static_ecn,
)

PORT_SETTINGS = (
    deadlock.SHUTDOWN,
    frames.FRAME_LIMIT,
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
    breakout.BREAKOUT,
    naming.PORT_GROUP,
    classification.LANES,
    pfc.PRIORITIES,
    pfc.DSCP_MAPPING,
    buffers.POOL,
    deadlock.DETECTION,
    deadlock.RECOVERY,
    prevention.PREVENTION,
    static_ecn.DROP_PROFILES,
    low_latency.LOW_LATENCY,
    low_latency.DYNAMIC_ECN,
    static_ecn.GLOBAL_SWITCH,
    ai_ecn.AI_ECN,
)
SETTINGS = (*PORT_SETTINGS, *SWITCH_SETTINGS)
