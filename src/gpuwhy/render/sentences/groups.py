"""How the ranks that share collectives are known, where the traces do not name them."""

from gpuwhy.model.trace import Notice
from gpuwhy.model.units import clipped

NAMED_GROUPS = 8


def of_derived(groups: list[list[int]], rank_count: int) -> Notice:
    if not groups:
        return Notice(
            "groups-unknown",
            "Collectives whose process group is not named are left out, since they do not end together often "
            "enough to show which ranks share them. Record several steps, with a PyTorch that names its groups.",
        )
    named = [
        f"all {rank_count:,}" if len(ranks) == rank_count else clipped(", ".join(map(str, ranks)))
        for ranks in groups[:NAMED_GROUPS]
    ]
    more = f"; and {len(groups) - NAMED_GROUPS:,} more" if len(groups) > NAMED_GROUPS else ""
    return Notice(
        "groups-derived",
        "The traces name no process groups. Ranks whose collectives end together each time are taken as a group: "
        f"{'; '.join(named)}{more}.",
    )
