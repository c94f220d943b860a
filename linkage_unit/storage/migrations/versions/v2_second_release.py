"""What the second release adds: epochs and segments, a project's own parcel keys, reruns, and studies."""

import json

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def _number_runs_within_projects() -> None:
    """Number runs within each project. Those so far keep their numbers, and take their dates from the audit log."""
    op.add_column("runs", sa.Column("number", sa.Integer, nullable=False, server_default="0"))
    op.add_column("runs", sa.Column("linked_at", sa.String(40)))
    op.add_column("projects", sa.Column("last_run_number", sa.Integer, nullable=False, server_default="0"))
    op.execute("UPDATE runs SET number = id")
    op.execute(
        "UPDATE runs SET linked_at = (SELECT max(audit.time) FROM audit WHERE audit.action = 'link' "
        "AND audit.details IN ('run ' || runs.id || ': published', 'run ' || runs.id || ': in review'))"
    )
    op.execute(
        "UPDATE projects SET last_run_number = "
        "(SELECT coalesce(max(runs.id), 0) FROM runs WHERE runs.project = projects.fingerprint)"
    )


def _keep_releases_by_study() -> None:
    """Store each release under the name of its study.

    A project had at most one researcher, whom no amendment could change, and each amendment queued a run.
    """
    op.add_column("submissions", sa.Column("releases", sa.JSON, nullable=False, server_default="{}"))
    op.add_column("runs", sa.Column("amendments", sa.Integer, nullable=False, server_default="0"))
    connection = op.get_bind()
    runs = sa.table("runs", sa.column("project"), sa.column("amendments"))
    researchers = {}
    for project in connection.execute(sa.text("SELECT * FROM projects")).all():
        cards = json.loads(project.manifest_text)["cards"]
        researchers[project.fingerprint] = [card["name"] for card in cards if card["role"] == "researcher"]
        in_force = json.loads(project.history_text or "{}").get("in_force", [])
        op.execute(runs.update().where(runs.c.project == project.fingerprint).values(amendments=len(in_force)))

    submissions = sa.table("submissions", sa.column("id"), sa.column("releases", sa.JSON))
    for row in connection.execute(sa.text("SELECT * FROM submissions")).all():
        if row.release:
            release = {"digest": row.release, "by_hand": bool(row.by_hand)}
            releases = dict.fromkeys(researchers[row.project], release)
            op.execute(submissions.update().where(submissions.c.id == row.id).values(releases=releases))
    op.drop_column("submissions", "release")
    op.drop_column("submissions", "by_hand")


def upgrade() -> None:
    _number_runs_within_projects()
    _keep_releases_by_study()
    op.add_column("projects", sa.Column("epoch", sa.Integer, nullable=False, server_default="0"))
    op.add_column("submissions", sa.Column("segments", sa.JSON))
    op.add_column("submissions", sa.Column("unerased", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("projects", sa.Column("parcel_seed", sa.LargeBinary))
    op.add_column("runs", sa.Column("repeats", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("runs", sa.Column("accepts_loss", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("standings", sa.Column("withdrawal", sa.LargeBinary))
