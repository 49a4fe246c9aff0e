"""How long calls fail while a database of the last release is updated to this tree."""

import os
import re

from bench import history
from bench.lab import SERVER_SETTINGS, Lab
from bench.plan import Group, Prepare, Row, Run, Target, highest
from bench.postgres import private_cluster
from bench.results import Sample
from bench.system import ROOT, Failure, output_of, scratch_dir
from bench.workloads import BATCH_SIZE

ORDERS = 1_000_000
SKUS = 10_000

TOTALS = """SELECT (SELECT count(*) FROM stock.movements),
                   (SELECT count(*) FROM stock.payments),
                   sum(available), sum(reserved), sum(allocated), sum(version)
            FROM stock.levels"""


def last_release() -> str:
    releases = (ROOT / "test/upgrade/releases.txt").read_text()
    commit: str = re.findall(r"^[0-9a-f]+", releases, re.M)[-1]
    return commit


class Server:
    """Runs the last release until every row has loaded its database."""

    def __init__(self, lab: Lab) -> None:
        source = lab.cleanup.enter_context(scratch_dir())
        archive = source / "release.tar"
        output_of("git", "-C", ROOT, "archive", "--output", archive, last_release())
        output_of("tar", "-C", source, "-xf", archive)
        self.cluster = lab.cleanup.enter_context(
            private_cluster(SERVER_SETTINGS, source)
        )

    def restart_with_this_tree(self) -> None:
        output_of(
            "make",
            f"--directory={ROOT}",
            "install",
            f"DESTDIR={self.cluster.environment['STOCK_STAGE']}",
            f"PG_CONFIG={os.environ['STOCK_ORIGINAL']}",
        )
        self.cluster.restart()
        os.sync()


def update(fate: str) -> Prepare:
    def prepare(lab: Lab) -> Run:
        server = lab.shared(Server)
        database = lab.cleanup.enter_context(server.cluster.database())
        orders = lab.scaled(ORDERS // BATCH_SIZE) * BATCH_SIZE
        shop = history.fill(database, orders, lab.scaled(SKUS), f"'{fate}'")
        before = database.rows(TOTALS)

        def run(_: float) -> Sample:
            server.restart_with_this_tree()
            sample = lab.timed(database, "ALTER EXTENSION stock UPDATE")
            if (after := database.rows(TOTALS)) != before:
                raise Failure(f"the totals were {before}, and are {after}")
            history.check_fates(database, orders, f"'{fate}'")
            shop.audit()
            return {"seconds": sample["ms"] / 1000}

        return run

    return prepare


GROUPS = [
    Group(
        "update",
        [
            Row("pending", "1,000,000 pending orders", update("pending"), once=True),
            Row(
                "shipped",
                "1,000,000 paid and shipped orders",
                update("shipped"),
                once=True,
            ),
        ],
        [
            Target(
                f"Updating the extension with 1,000,000 {orders} orders",
                highest(row, "seconds"),
                at_most=10,
                unit=" s",
            )
            for row, orders in [("pending", "pending"), ("shipped", "paid and shipped")]
        ],
        metrics=("seconds",),
        timed=False,
    )
]
