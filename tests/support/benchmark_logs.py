"""Logs in the layouts of nccl-tests and hccl_test, whose figures agree with each other."""

SIZES = [2**power for power in range(20, 31)]


def nccl(
    busbw=11.5,
    hosts=("gpu01", "gpu02"),
    name="all_reduce",
    sizes=SIZES,
    last=None,
    wrong=0,
    suffix="",
    group=lambda rank: 0,
    in_place=1,
):
    """`hosts` has an entry for each rank. Small sizes are slow, as in every real run."""
    ranks = sum(group(rank) == group(0) for rank in range(len(hosts)))
    factor = {"all_reduce": 2 - 2 / ranks, "broadcast": 1, "reduce": 1}.get(name, 1 - 1 / ranks)
    lines = [
        f"# Collective test starting: {name}_perf{suffix}",
        f"# nThread 1 nGpus 1 minBytes {sizes[0]} maxBytes {sizes[-1]} step: 2(factor)",
        "# Using devices",
        *(
            f"#  Rank {rank:2} Group {group(rank):2} Pid 7 on {host} device 0 [0x07] GPU"
            for rank, host in enumerate(hosts)
        ),
        "#  size count type redop root time algbw busbw #wrong time algbw busbw #wrong",
    ]

    def half(size, rate):
        algbw = rate / (factor or 1)
        return f"{size / algbw / 1e3:.1f} {algbw:.2f} {algbw * factor:.2f}"

    for size in sizes:
        rate = last if last and size == sizes[-1] else busbw * min(1, size / 2**27)
        lines.append(
            f"{size} {size // 4} float sum -1 {half(size, rate)} 0 {half(size, rate * in_place)} {wrong}"
        )
    return "\n".join([*lines, "# Out of bounds values : 0 OK", "# Avg bus bandwidth    : 4.2", ""])


def hccl(sizes=SIZES, check="success", limit=SIZES[-1]):
    lines = [
        f"the minbytes is {sizes[0]}, maxbytes is {limit}, iters is 20, warmup_iters is 5",
        "data_size(Bytes): | aveg_time(us): | alg_bandwidth(GB/s): | check_result:",
    ]
    return "\n".join([*lines, *(f"{size} | {size / 6e3:.2f} | 5.58794 | {check}" for size in sizes), ""])


def servers(count, ranks_each):
    return [f"gpu{number:02}" for number in range(1, count + 1) for _ in range(ranks_each)]
